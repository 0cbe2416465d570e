package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/command/shell"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/layers"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/internal/sys/disk"
)

type execCmd struct {
	Names   string   `arg:"" optional:"" name:"NAMES" help:"Secrets, separated by commas. VAR=NAME gives NAME as the variable VAR."`
	All     bool     `help:"Use every shared secret, as well as the project's."`
	Redact  bool     `negatable:"" default:"true" help:"Mask the values in the output (the default)."`
	Env     string   `placeholder:"NAME" help:"The project's environment, such as development or production."`
	EnvFile []string `sep:"none" placeholder:"FILE" help:"Read references only from these files. A later file overrides an earlier one."`
	Raw     []string `placeholder:"NAME" help:"Give the command a bound secret's real value. The secret must be stored with --allow-raw."`

	Unconfined bool `help:"Run without confinement, for a command that needs sudo, a window or a keyring. The prompt shows a warning."`
}

func (execCmd) Help() string {
	return `The command follows --. With no command, exec opens your shell with the secrets, after one approval.

With no NAMES, it gets the secrets that the project's env files or the environment refer to, ` +
		`and the shared ones that it mentions.

The exit status is the command's, or 77 if it was not approved, 125 if keygrant itself failed, ` +
		`126 if it cannot be run and 127 if it is not found.

Examples:

	keygrant exec
	keygrant exec -- npm run dev
	keygrant exec --env production -- npm run migrate
	keygrant exec GITHUB_TOKEN -- gh pr list
	keygrant exec DATABASE_URL=STAGING_DB -- npm run migrate
	keygrant exec -- sh -c 'curl -H "Authorization: Bearer $API_KEY" https://api.example.com/me'`
}

func (c execCmd) Run(ctx context.Context, a *app) error {
	if a.relayed != nil {
		return a.execForConfined(ctx)
	}
	asked := relay.Request{
		Command: a.command, Dir: ".", Env: a.environ, Names: splitNames(c.Names), All: c.All, Raw: c.Raw,
		Environment: c.Env, EnvFiles: c.EnvFile, NoRedact: !c.Redact, Unconfined: c.Unconfined,
	}
	if len(a.command) == 0 {
		if err := a.checkShell(c.Names); err != nil {
			return err
		}
		asked.Command = []string{cmp.Or(os.Getenv("SHELL"), run.SystemShell().Path)}
	}
	if err := readPipes(&asked); err != nil {
		return err
	}
	if a.confined {
		return a.execInside(ctx, asked)
	}
	request := execRequest(asked)
	request.Shell = len(a.command) == 0
	if err := a.broker.OfferAttach(ctx, request, request.Dir, request.Caller); err != nil {
		return explainRun(err)
	} else if terminal.Exists() {
		if err := a.askForMissing(ctx, &request); err != nil {
			return err
		}
	}
	return finishExec(a.broker.Exec(ctx, request))
}

// execRequest turns the flags of an exec, in this process or in a confined one, into the broker's request.
func execRequest(asked relay.Request) broker.ExecRequest {
	return broker.ExecRequest{
		Args: asked.Command, Dir: asked.Dir, Env: asked.Env, Names: asked.Names, All: asked.All, Raw: asked.Raw,
		Choice: layers.Choice{Env: asked.Environment, Files: asked.EnvFiles}, Piped: asked.Piped,
		NoRedact: asked.NoRedact, Unconfined: asked.Unconfined,
		Launcher: run.Attached{}, Caller: broker.Caller{Progress: noteProgress, Warning: noteDuringCommand},
	}
}

// checkShell returns an error if an exec with no command cannot open a shell.
func (a *app) checkShell(names string) error {
	const usage = "put the command after --, as in `keygrant exec API_KEY -- npm start`"
	_, notProgram := exec.LookPath(names)
	_, isInCommand := run.Given()
	switch {
	case a.command != nil, notProgram == nil:
		return errors.New(usage)
	case runtime.GOOS == "windows":
		return errors.New("exec opens no shell on Windows, where its output could not be masked: " + usage)
	case os.Getenv(run.ShellVariable) != "":
		return errors.New("this is a keygrant shell already: type exit before you open another")
	case a.confined, isInCommand:
		return errors.New("only a person can open a shell, in their own terminal: " + usage)
	case !isTerminal(os.Stdin), !isTerminal(os.Stdout):
		return errors.New("with no command, exec opens a shell, which needs a terminal: " + usage)
	}
	return nil
}

// noteDuringCommand writes a note while a command runs. The terminal may be in raw mode, and in the middle of a line.
func noteDuringCommand(text string) {
	end := "\n"
	if isTerminal(os.Stderr) {
		end = "\r\n"
	}
	fmt.Fprint(os.Stderr, end+"keygrant: "+redact.Scrub(approval.Line(text))+end)
}

func finishExec(exit run.Exit, err error) error {
	if err != nil {
		return explainRun(err)
	}
	return finish(exit)
}

// readPipes reads the env files that are pipes. They can be read only once, and a request may be planned several times.
func readPipes(r *relay.Request) error {
	r.Piped = map[string]string{}
	for _, name := range r.EnvFiles {
		if info, err := os.Stat(name); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
			continue
		}
		pipe, err := os.Open(name)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(io.LimitReader(pipe, dotenv.MaxSize+1))
		_ = pipe.Close()
		if err != nil || len(data) > dotenv.MaxSize {
			return cmp.Or(err, fmt.Errorf("%s is over the limit of 1 MiB", name))
		}
		if r.Piped[name], err = disk.Text(data); err != nil {
			return err
		}
	}
	return nil
}

func finish(exit run.Exit) error {
	// Writing a note can block if its reader has stalled. A signal must then end keygrant.
	signal.Reset(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	noteAll(exit.Notes)
	if exit.Damaged && exit.Status == 0 {
		return exitStatus(exitOwnError)
	}
	return exitStatus(exit.Status)
}

func splitNames(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

func explainRun(err error) error {
	if missing, ok := errors.AsType[*broker.MissingError](err); ok && len(missing.Addresses) == 1 {
		return fmt.Errorf("%w: store it with `keygrant set %s`", err, shell.Join(missing.Addresses))
	} else if ok {
		return fmt.Errorf("%w\nrun this at a terminal to type them in, store each with `keygrant set`, "+
			"or restore a teammate's `keygrant backup --project`", err)
	}
	if unsure, ok := errors.AsType[*layers.AmbiguousError](err); ok {
		lines := ""
		for _, choice := range unsure.Choices {
			lines += "\n  " + choice.Flags()
		}
		return fmt.Errorf("%w; nothing ran. Give exec one of these:%s", err, lines)
	}
	if errors.Is(err, broker.ErrNoSecrets) {
		return fmt.Errorf("%w: name them before --, as in `keygrant exec API_KEY,DB_URL -- npm start`", err)
	}
	if errors.Is(err, approval.ErrDenied) || errors.Is(err, approval.ErrSilence) {
		return fmt.Errorf("%w; nothing ran", err)
	}
	return err
}

// execInside runs exec in confined code. It cannot reach the store, so it sends the request to the keygrant outside.
func (a *app) execInside(ctx context.Context, asked relay.Request) error {
	r := execRequest(asked)
	reply, err := relay.Call(a.role, asked)
	if errors.Is(err, relay.ErrNone) {
		return finishExec(a.broker.ExecInside(ctx, r))
	}
	if !reply.RunInside {
		return cmp.Or(err, error(exitStatus(reply.Status)))
	}
	path, err := run.Find(r.Args[0], ".", os.Getenv("PATH"))
	if err != nil {
		return err
	}
	wait, err := r.Launcher.Start(ctx, run.Command{Path: path, Args: r.Args, Env: reply.Env}, nil)
	if err != nil {
		return err
	}
	return finish(wait())
}

// execForConfined serves a request from execInside. The request is untrusted: it describes the command, and changes
// nothing in this process.
func (a *app) execForConfined(ctx context.Context) error {
	r := execRequest(a.relayed.Request)
	r.Nested, r.Kept, r.Launcher = true, a.relayed.Kept, run.Attached{Requester: a.relayed.Requester}
	if r.Unconfined {
		r.Env = confine.RestoreDesktop(r.Env, a.environ, relay.Variable, "BROWSER")
	}
	if err := a.broker.OfferAttach(ctx, r, r.Dir, r.Caller); err != nil {
		return explainRun(err)
	}
	exit, err := a.broker.Exec(ctx, r)
	if inside, ok := errors.AsType[*broker.RunInsideError](err); ok {
		a.relayed.Reply = relay.Reply{RunInside: true, Env: inside.Env}
		return nil
	}
	return finishExec(exit, err)
}
