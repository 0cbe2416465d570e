// Package pin lists what a grant rests on: the programs and scripts that a command could run.
//
// It pins too much rather than work out what runs: every script that a word could mean, in any
// directory that the command could be in. Where those cannot be listed, the command earns no grant.
package pin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
)

// A Invocation is one that is about to be run.
type Invocation struct {
	// Args is a program and its arguments. If it is nil, Shell runs Script.
	Args          []string
	Shell, Script string
	// Dir has no symbolic links in it.
	Dir string
	Env shell.Env
	// Windows is set to find programs and run packages' scripts as that system does.
	Windows bool
}

// A Result is all that a command could run, as far as can be told beforehand.
type Result struct {
	shell.Summary
	Dir      string
	Scripts  []Script
	Programs []Program
	// CannotShow describes scripts that cannot be shown.
	CannotShow []string
	// UnknownLoads are the files that it sources, includes or loads variables from, where their names or directory are not known.
	UnknownLoads []string
	// AlteredArgument says which argument cmd would alter, if any.
	AlteredArgument string
	// uses are the ways that it handles variables on Windows. One with no name stands for every secret.
	uses map[run.Use]bool
}

// A Program is a name that the command starts, and the file that it means.
type Program struct {
	Name, File, Identity string
	// IsScript is set if it is among the Scripts.
	IsScript bool
}

// Pin returns a text that changes when any program or script of the command does, or when one appears or goes.
func (b *Result) Pin() string {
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
	*shell.Reader
	result  Result
	windows bool
	// missing says what the call that is being followed has failed to find.
	missing string
	// writesBefore holds, for each file that may run, how many of the Writes come before it.
	writesBefore map[string]int
	// depth counts the scripts around the call, and launchers those and all else.
	depth, launchers int
	bytesRead        int

	// These spare the disk.
	found     map[lookup]Program
	manifests map[string]*manifest
	sqlFiles  map[[2]string]bool
}

// Follow follows a command into its scripts, until ctx ends. It reads files, and runs nothing.
func Follow(ctx context.Context, c Invocation) (*Result, error) {
	f := &follower{
		result: Result{Dir: c.Dir, uses: map[run.Use]bool{{How: run.InEnvironment}: true}}, windows: c.Windows,
		writesBefore: map[string]int{}, found: map[lookup]Program{}, manifests: map[string]*manifest{}, sqlFiles: map[[2]string]bool{},
	}
	f.Reader = shell.NewReader(ctx, f)
	from := shell.Call{Args: shell.Words(""), Dir: c.Dir, Env: c.Env}
	switch {
	case c.Args != nil:
		f.Texts = append(f.Texts, c.Args...)
		f.Start([]shell.Call{from.With(shell.Words(c.Args...)...)})
	case isPowerShell(c.Shell):
		from.Shell = c.Shell
		f.PowerShell(c.Script, from)
	default:
		f.Script(c.Shell, c.Script, from.With(shell.Literal(c.Shell)))
	}
	f.checkWrites()
	f.result.Summary = f.Summary
	return &f.result, context.Cause(ctx)
}

// Start follows a call in each directory that it could be in. Its script need be in only one of them.
func (f *follower) Start(alternatives []shell.Call) {
	outer, found := f.missing, false
	for _, call := range alternatives {
		f.missing = ""
		f.call(call)
		found = found || f.missing == ""
	}
	if !found {
		f.MarkDynamic(f.missing)
	}
	f.missing = outer
}

// MarkDynamic takes the grant away, as a script cannot be shown. Within a script that needs no warning, as its own text shows it.
func (f *follower) MarkDynamic(why string) {
	f.MarkUnpinned(why)
	if f.depth == 0 {
		f.result.CannotShow = append(f.result.CannotShow, why)
	}
}

// call follows the start of a program, and of whatever it is told to start.
func (f *follower) call(call shell.Call) {
	const maxLaunchers = 40
	if len(call.Args) == 0 || !f.Spend(400+16*len(call.Args)) {
		return
	}
	if f.launchers == maxLaunchers {
		f.MarkSkipped("it is too intricate to follow")
		return
	}
	f.launchers++
	defer func() { f.launchers-- }()
	f.Calls = append(f.Calls, call)
	if !call.Args[0].Fixed {
		f.MarkDynamic("it works out which program to run as it runs")
		return
	}
	program := f.program(call)
	f.noteWrites(call)
	f.noteArguments(call, program)
	if program.IsScript {
		f.executable(call, program.File)
	}
	// Whatever its name, a script or a function need not act as the usual program.
	call.Maybe = call.Maybe || program.IsScript || call.IsFunction
	f.sql(call)
	if follow := launcherOf(call.Name()); follow != nil {
		follow(f, call)
	} else if !program.IsScript {
		f.unlisted(call)
	}
}

// launcherOf returns how to follow a program that runs others, or nil.
func launcherOf(name string) func(*follower, shell.Call) {
	switch name = strings.TrimRight(shell.ProgramName(name), "0123456789."); {
	case oneOf(name, "sh", "bash", "dash", "zsh", "ksh", "ash"):
		return (*follower).shell
	case oneOf(name, "cmd", "pwsh", "powershell"):
		return (*follower).windowsShell
	case oneOf(name, "npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"):
		return (*follower).packageManager
	case oneOf(name, "make", "gmake"):
		return (*follower).make
	case slices.Contains(wrappers, name):
		return (*follower).wrapper
	case slices.Contains(interpreters, name):
		return (*follower).interpreter
	}
	return nil
}

var oneOf = shell.OneOf
