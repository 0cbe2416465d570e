// Package pin lists the programs and scripts that a command could run. A grant holds only while they are unchanged.
//
// It pins too much rather than too little: every script that a word could mean, in every directory that the command could be in.
// If those cannot be listed, the command gets no grant.
package pin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
)

// An Invocation is a command that is about to run.
type Invocation struct {
	// Args is a program and its arguments. If it is nil, Shell runs Script.
	Args          []string
	Shell, Script string
	// Dir has no symbolic links in it.
	Dir string
	Env shell.Env
	// Windows is set to find programs and run package scripts as Windows does.
	Windows bool
}

// A Result lists everything that a command could run, as far as that can be known in advance.
type Result struct {
	shell.Summary
	Dir      string
	Scripts  []Script
	Programs []Program
	// CannotShow holds the reason for each script that cannot be shown.
	CannotShow []string
	// UnknownLoads are the files that it sources, includes or loads variables from, if their name or directory is unknown.
	UnknownLoads []string
	// AlteredArgument says which argument cmd would alter, if any.
	AlteredArgument string
	// uses holds the ways that it handles variables on Windows. A use with no name stands for every secret.
	uses map[run.Use]bool
}

// A Program is a name that the command starts, and the file that the name resolves to.
type Program struct {
	Name, File, Identity string
	// IsScript is set if it is among the Scripts.
	IsScript bool
}

// Pin returns a text that changes when any program or script of the command is changed, added or removed.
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

// A follower follows a command into the programs and scripts that it starts. It is the shell.Handler of its Reader.
type follower struct {
	*shell.Reader
	result  Result
	windows bool
	// missing names the file or target that the current call did not find.
	missing string
	// writesBefore holds, for each file that may run, how many of the Writes come before it.
	writesBefore map[string]int
	// depth counts the scripts around the current call. launchers counts all the calls around it.
	depth, launchers int
	bytesRead        int

	// These are caches.
	found        map[lookup]Program
	packageFiles map[string]*packageJSON
	sqlFiles     map[[2]string]bool
}

// Follow lists the programs and scripts of a command. It reads files and runs nothing. If ctx ends, it returns the cause.
func Follow(ctx context.Context, c Invocation) (*Result, error) {
	f := &follower{
		result: Result{Dir: c.Dir, uses: map[run.Use]bool{{How: run.InEnvironment}: true}}, windows: c.Windows,
		writesBefore: map[string]int{}, found: map[lookup]Program{},
		packageFiles: map[string]*packageJSON{}, sqlFiles: map[[2]string]bool{},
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

// Start follows a call in each directory that it could run in. Its script has to exist in only one of them.
func (f *follower) Start(alternatives []shell.Call) {
	outer, found := f.missing, false
	for _, call := range alternatives {
		f.missing = ""
		f.followCall(call)
		found = found || f.missing == ""
	}
	if !found {
		f.MarkDynamic(f.missing)
	}
	f.missing = outer
}

// MarkDynamic prevents a grant, because a script cannot be shown.
// It also causes a warning, unless the call is inside a script, whose text the person can read.
func (f *follower) MarkDynamic(why string) {
	f.MarkUnpinned(why)
	if f.depth == 0 {
		f.result.CannotShow = append(f.result.CannotShow, why)
	}
}

// followCall follows the start of a program, and whatever that program is told to start.
func (f *follower) followCall(call shell.Call) {
	const maxLaunchers = 40
	if len(call.Args) == 0 || !f.Spend(400+16*len(call.Args)) {
		return
	}
	if f.launchers == maxLaunchers {
		f.MarkSkipped("it is too complex to analyze")
		return
	}
	f.launchers++
	defer func() { f.launchers-- }()
	f.Calls = append(f.Calls, call)
	if !call.Args[0].Fixed {
		f.MarkDynamic("the program that it runs is known only at run time")
		return
	}
	program := f.pinProgram(call)
	f.noteWrites(call)
	f.noteArguments(call, program)
	if program.IsScript {
		f.followExecutable(call, program.File)
	}
	// A script or a function may not behave like the usual program of the same name.
	call.Maybe = call.Maybe || program.IsScript || call.IsFunction
	f.followSQL(call)
	if follow := launcherOf(call.Name()); follow != nil {
		follow(f, call)
	} else if !program.IsScript {
		f.followOther(call)
	}
}

// launcherOf returns the method that follows a program that runs other programs, or nil.
func launcherOf(name string) func(*follower, shell.Call) {
	switch name = strings.TrimRight(shell.ProgramName(name), "0123456789."); {
	case oneOf(name, "sh", "bash", "dash", "zsh", "ksh", "ash"):
		return (*follower).followShell
	case oneOf(name, "cmd", "pwsh", "powershell"):
		return (*follower).followWindowsShell
	case oneOf(name, "npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"):
		return (*follower).followPackageManager
	case oneOf(name, "make", "gmake"):
		return (*follower).followMake
	case slices.Contains(wrappers, name):
		return (*follower).followWrapper
	case slices.Contains(interpreters, name):
		return (*follower).followInterpreter
	}
	return nil
}

var oneOf = shell.OneOf
