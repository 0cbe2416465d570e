// Package pin works out what a grant rests on: the programs and scripts that a command runs.
//
// It fails closed. Where more than one file might run, all are pinned. Where the
// candidates cannot be listed, none is named and the command earns no grant.
package pin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
)

// maxTime is for a slow disk. The reader's budget ends any other reading long before.
const maxTime = 10 * time.Second

// A Command is one that is about to be run.
type Command struct {
	// Args is a program and its arguments. If it is nil, Shell runs Script.
	Args          []string
	Shell, Script string
	// Dir has no symbolic links in it.
	Dir string
	Env shell.Env
	// Windows is set to find programs and run packages' scripts as that system does.
	Windows bool
}

// A Basis is all that a command runs, as far as can be told beforehand.
type Basis struct {
	shell.Reading
	Dir      string
	Scripts  []Script
	Programs []Program
	// Unpinned says why Pin may not cover all that the command runs, if it may not.
	Unpinned string
	// Unseen describes scripts that cannot be shown.
	Unseen []string
	// Uses are the ways that it handles its secrets on Windows, and Garbled says which argument cmd would alter, if any.
	Uses    []run.Use
	Garbled string
}

// A Program is a name that the command starts, and the file that it means.
type Program struct {
	Name, File, Identity string
	// IsScript is set if it is among the Scripts.
	IsScript bool
}

// Pin returns a text that changes when any program or script of the command does.
func (b *Basis) Pin() string {
	var pin strings.Builder
	for _, program := range b.Programs {
		fmt.Fprintf(&pin, "%q %s\n", program.File, program.Identity)
	}
	for _, script := range b.Scripts {
		fmt.Fprintf(&pin, "%q %s\n", script.Path, script.Hash)
	}
	return pin.String()
}

type follower struct {
	Basis
	reader  *shell.Reader
	windows bool
	used    map[run.Use]bool
	// secrets are all that the command is given, whatever it does to their variables.
	secrets []string
	// certain holds the paths of the scripts that run unless something fails.
	certain map[string]bool
	// sqlFiles holds each file of statements that was followed, with the client's directory.
	sqlFiles map[[2]string]bool
	// depth counts the scripts around the call, and launchers those and all else.
	depth, launchers int
	bytesRead        int

	// These spare the disk.
	found     map[lookup]Program
	manifests map[string]*manifest
	settings  map[string]string
}

// Follow follows a command into its scripts. It reads files, and runs nothing.
func Follow(ctx context.Context, c Command) (*Basis, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, fmt.Errorf("reading the command's scripts took over %v, so nothing ran: check the disk that they are on", maxTime))
	defer cancel()
	f := &follower{
		Basis: Basis{Dir: c.Dir}, reader: shell.NewReader(ctx), certain: map[string]bool{}, windows: c.Windows, used: map[run.Use]bool{},
		secrets: c.Env.Secrets(), found: map[lookup]Program{}, manifests: map[string]*manifest{}, settings: map[string]string{},
		sqlFiles: map[[2]string]bool{},
	}
	f.reader.Source = f.source
	f.reader.Computed = func(why string) { f.cannotShow("%s", why) }
	f.reader.Start = func(calls []shell.Call) { oneOf(f, calls, f.call) }
	from := shell.Call{Dir: c.Dir, Env: c.Env}
	switch {
	case c.Args != nil:
		f.reader.Texts = append(f.reader.Texts, c.Args...)
		f.call(from.With(shell.Words(c.Args...)...))
	case isPowerShell(c.Shell):
		from.Shell = c.Shell
		f.reader.PowerShell(c.Script, "", from)
	default:
		f.reader.Script(c.Shell, c.Script, from.With(shell.Words(c.Shell)...))
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	f.checkWrites()
	if f.windows {
		f.noteEnvironment()
	}
	for i, script := range f.Scripts {
		f.Scripts[i].Maybe = !f.certain[script.Path]
	}
	basis := f.Basis
	basis.Reading = f.reader.Reading
	basis.Unpinned = cmp.Or(f.Unpinned, f.reader.Open, f.reader.Skipped)
	return &basis, nil
}

// oneOf follows alternatives. A script is certain only if each of them runs it.
func oneOf[T any](f *follower, alternatives []T, follow func(T)) {
	outer := f.certain
	var common map[string]bool
	for _, alternative := range alternatives {
		f.certain = map[string]bool{}
		follow(alternative)
		if common == nil {
			common = f.certain
		}
		maps.DeleteFunc(common, func(path string, _ bool) bool { return !f.certain[path] })
	}
	maps.Copy(outer, common)
	f.certain = outer
}

// guess pins what a call would run if it were made, and holds nothing against the command but a script that is left unread.
func (f *follower) guess(call shell.Call) {
	garbled := f.Garbled
	defer func() { f.Garbled = garbled }()
	unpinned, unseen, open, calls, programs := f.Unpinned, f.Unseen, f.reader.Open, f.reader.Calls, f.Programs
	skipped, scripts := f.reader.Skipped, len(f.Scripts)
	call.Maybe = true
	f.call(call)
	if len(f.Scripts) == scripts && scripts < maxScripts && f.reader.Spend(0) { // it led to no script, and so may be prose
		f.reader.Skipped = skipped
	}
	f.Unpinned, f.Unseen, f.reader.Open, f.reader.Calls, f.Programs = unpinned, unseen, open, calls, programs
}

func (f *follower) noGrant(format string, args ...any) {
	f.Unpinned = cmp.Or(f.Unpinned, fmt.Sprintf(format, args...))
}

// cannotShow takes the grant away. Within a script it needs no warning, as the script's own text shows it.
func (f *follower) cannotShow(format string, args ...any) {
	f.noGrant(format, args...)
	if f.depth == 0 {
		f.Unseen = append(f.Unseen, fmt.Sprintf(format, args...))
	}
}

// call follows the start of a program, and of whatever it is told to start.
func (f *follower) call(call shell.Call) {
	const maxLaunchers = 40
	if len(call.Args) == 0 || !f.reader.Spend(200+16*len(call.Args)) {
		return
	}
	if f.launchers == maxLaunchers {
		f.reader.GiveUp("it is too intricate to follow")
		return
	}
	if !call.Args[0].Fixed || strings.HasPrefix(call.Args[0].Text, "-") {
		f.cannotShow("it works out which program to run as it runs")
		return
	}
	if name := call.Args[0].Text; f.windows && hasAnyPrefix(name, "/bin/ /usr/bin/") { // Git Bash has these first on its PATH
		call.Args = append(shell.Words(filepath.Base(name)), call.Args[1:]...)
	}
	f.launchers++
	defer func() { f.launchers-- }()
	f.reader.Calls = append(f.reader.Calls, call)
	programs := f.programs(call)
	f.noteWrites(call)
	if f.windows && len(programs) == 0 { // its name may still tell that it is a batch file
		f.noteArguments(call, call.Args[0].Text)
	}
	oneOf(f, programs, func(program Program) {
		if f.windows {
			f.noteArguments(call, program.File)
		}
		if program.IsScript {
			f.executable(call, program.File)
			call.Maybe = true // whatever its name, it need not act as the usual program
		}
	})
	f.sql(call)
	if follow := launcherOf(call.Name()); follow != nil {
		follow(f, call)
	} else if len(programs) == 0 || !programs[0].IsScript {
		f.unlisted(call)
	}
}

// launcherOf returns how to follow a program that runs others, or nil.
func launcherOf(name string) func(*follower, shell.Call) {
	name = shell.ProgramName(name)
	_, isWrapper := wrappers[name]
	_, isInterpreter := interpreters[strings.TrimRight(name, "0123456789.")]
	switch {
	case among(name, "sh bash dash zsh ksh ash"):
		return (*follower).shell
	case name == "cmd":
		return (*follower).cmd
	case isPowerShell(name):
		return (*follower).powerShell
	case among(name, "npm npx pnpm yarn bun bunx"):
		return (*follower).packageManager
	case among(name, "run-s run-p npm-run-all"):
		return (*follower).runAll
	case among(name, "make gmake"):
		return (*follower).make
	case name == "find":
		return (*follower).find
	case name == "go":
		return (*follower).goRun
	case isWrapper:
		return (*follower).wrapper
	case isInterpreter:
		return (*follower).interpreter
	}
	return nil
}

var among = shell.Among
