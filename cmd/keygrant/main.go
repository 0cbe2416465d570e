// Command keygrant lets an AI agent use a secret without seeing it, and only
// after a person has read the exact command.
//
// This package parses arguments, wires the parts together and prints. It decides nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"keygrant/broker"
	"keygrant/broker/trial"
	"keygrant/internal/agenthook"
	"keygrant/internal/agentshell"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/deliver/scratch"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

// version is set by the Makefile.
var version string

// Exit statuses. Those from 125 up are for commands that run another.
const (
	exitFailure     = 1
	exitNotApproved = 77
	exitOwnError    = 125
	exitCannotRun   = 126
	exitNotFound    = 127
)

// An exitStatus ends keygrant with no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	confine.Main()
	agenthook.Main()
	subprocess.Main()
	scratch.Main()
	run.Main()
	agentshell.Main()
	relay.Main()
	trial.Main()
	proc.NoCoreDumps()
	debug.SetGCPercent(150) // start-up then ends before the first collection
	relayed, args, err := relay.Accept(os.Args[1:])
	status := exitOwnError
	if err == nil {
		status = execute(args, relayed)
	} else {
		noteLine(err.Error())
	}
	relayed.End(status)
	os.Exit(status)
}

func execute(args []string, relayed *relay.Session) int {
	if status, served := agenthook.ServeRelayed(relayed, args); served {
		return status
	}
	if len(args) > 0 && args[0] == "help" {
		args[0] = "--help"
	}
	a := &app{role: commandWord(args), version: currentVersion(), environ: os.Environ(), relayed: relayed}
	// keygrant's own connections trust only the system's roots. With these variables and HTTPS_PROXY, whoever starts
	// keygrant could impersonate the phone's service.
	_ = os.Unsetenv("SSL_CERT_FILE")
	_ = os.Unsetenv("SSL_CERT_DIR")
	if split := slices.Index(args, "--"); split >= 0 && a.runsAnother() {
		args, a.command = args[:split:split], args[split+1:]
		if !slices.Contains(args, a.role) {
			args = append([]string{a.role}, args...)
		}
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	ctx, stop := untilSignal()
	defer stop()
	if a.role != "revoke" { // revoke must never wait for a keychain prompt
		ctx = broker.WithPerson(ctx, noteProgress)
	}

	var line commandLine
	parser := a.parser(ctx, &line)
	if args[0] == completeWord {
		complete(parser.Model.Node, args[1:])
		return 0
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return a.report(a.usageError(err))
	}
	if line.Doctor.Try { // it must not look for the home, because that can move an old one
		return a.report(line.Doctor.try(ctx, a))
	}
	err = a.wire(ctx, line.Home)
	if err == nil {
		defer a.broker.Close()
		err = parsed.Run(a)
	}
	if status, ok := errors.AsType[exitStatus](context.Cause(ctx)); ok && errors.Is(err, context.Canceled) {
		return int(status)
	}
	return a.report(err)
}

// commandWord finds the command before parsing, since it decides what -- means.
func commandWord(args []string) string {
	for i, arg := range args {
		if arg == "--" {
			return "wrap"
		}
		isValue := i > 0 && (args[i-1] == "--home" || args[i-1] == "--server")
		if !strings.HasPrefix(arg, "-") && !isValue {
			return arg
		}
	}
	return ""
}

func (a *app) runsAnother() bool { return a.is("exec", "wrap", "confine") }

// suggestions maps other tools' command names to keygrant's. A suggestion based on spelling would offer rm for run.
var suggestions = map[string]string{
	"run": "exec NAME -- COMMAND", "with": "exec NAME -- COMMAND", "inject": "exec NAME -- COMMAND",
	"ls": "list", "mv": "rename NAME NEW", "put": "set NAME", "store": "set NAME", "export": "backup FILE",
	"del": "rm NAME", "delete": "rm NAME", "remove": "rm NAME", "unset": "rm NAME",
	"setup": "init", "install": "init", "serve": "mcp", "log": "audit", "lock": "revoke --all",
}

// usageError explains a parse error. It does not quote an argument that may be a value typed in the wrong place.
func (a *app) usageError(err error) error {
	stray := strings.HasPrefix(err.Error(), "unexpected argument")
	switch {
	case suggestions[a.role] != "":
		return fmt.Errorf("there is no command %s: did you mean `keygrant %s`?", a.role, suggestions[a.role])
	case a.is("get", "read", "print"):
		return errors.New("no command prints a value: see it with `keygrant show NAME`, or use it with `keygrant exec NAME -- COMMAND`")
	case a.role == "set" && stray:
		return errors.New("set takes one NAME, and never a value as an argument, where other programs could read it: " +
			"type it at the prompt, or pipe it in")
	case a.role == "confine":
		return errors.New("put -- before the program, as in `keygrant confine -- gemini`")
	case a.role == "wrap" && a.command == nil:
		return errors.New("put -- before the command, as in `keygrant wrap API_KEY -- npx -y some-server`, " +
			"or give --url URL, with each header as --header 'Name: text $SECRET'")
	case a.runsAnother() && a.command == nil:
		return fmt.Errorf("put -- before the command, as in `keygrant %s API_KEY -- npm start`", a.role)
	case a.runsAnother() && stray:
		return errors.New("separate the names with commas, as in A,B")
	}
	return fmt.Errorf("%w (see `keygrant --help`)", err)
}

func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	for line := range strings.Lines(err.Error()) {
		noteLine(strings.TrimSuffix(line, "\n"))
	}
	if start, ok := errors.AsType[*run.StartError](err); ok {
		if start.NotFound() {
			return exitNotFound
		}
		return exitCannotRun
	}
	isDirectExec := a.is("exec") && a.relayed == nil
	if isDirectExec && (broker.Blocked(err) || a.isUnattended(err)) {
		note("from cron or a service, a person must still approve each run: pair a phone (`keygrant phone pair`), " +
			"and on Linux set XDG_RUNTIME_DIR=/run/user/$(id -u) to reach the keychain")
	}
	if errors.Is(err, approval.ErrWrongPassphrase) && a.supervisor.HasRecoveryKey() {
		note("if you have forgotten the passphrase, run `keygrant restore` and type your recovery key")
	}
	if broker.NotApproved(err) {
		return exitNotApproved
	}
	if broker.Blocked(err) && a.is("exec", "list", "status", "set", "import") {
		note("in an agent's sandbox, use the MCP tools list_secrets and run_with_secrets instead")
	}
	if a.runsAnother() {
		return exitOwnError
	}
	return exitFailure
}

// isUnattended reports whether a request went unanswered with nowhere to show it on this machine.
func (a *app) isUnattended(err error) bool {
	return errors.Is(err, approval.ErrSilence) && !terminal.Exists() && a.broker.Channels.Dialog.Check() != nil
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return version
}
