package pin

import (
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
	"keygrant/internal/sys/disk"
)

type lookup struct{ name, dir, path, shell, suffixes string }

// pinProgram pins the file that a call's name resolves to, if there is one.
func (f *follower) pinProgram(call shell.Call) Program {
	name, path := call.Args[0].Text, call.Env.Lookup("PATH")
	if f.windows && hasAnyPrefix(name, "/bin/", "/usr/bin/") { // Git Bash has these first on its PATH
		name = filepath.Base(name)
	}
	isBare := filepath.Base(name) == name
	isRelative := func(name string) bool { return !filepath.IsAbs(name) }
	looksInDir := !isBare || call.Shell == "cmd" || slices.ContainsFunc(filepath.SplitList(path.Text), isRelative)
	if isBare && (!path.Fixed || path.Text == "") {
		f.MarkUnpinned("its PATH is known only at run time")
	}
	if call.Dir == "" && isRelative(name) && looksInDir {
		f.MarkUnpinned("its directory is known only at run time")
	}
	if !isBare {
		f.checkPath(call, call.Args[0])
	}
	// To bash, a ~ in PATH is the home directory.
	path.Text = strings.ReplaceAll(path.Text, "~/", call.Env.Lookup("HOME").Text+"/")
	key := lookup{name, call.Dir, path.Text, call.Shell, call.Env.Lookup("PATHEXT").Text}
	program, known := f.found[key]
	if !known && f.Spend(len(key.path)+len(f.result.Programs)) {
		program = f.lookUp(key, isBare)
		f.found[key] = program
		if program.File != "" && !slices.Contains(f.result.Programs, program) {
			f.result.Programs = append(f.result.Programs, program)
		}
	}
	if program.File == "" {
		f.writesBefore[name] = len(f.Writes)
	}
	if program.File == "" && !isBare {
		f.noteMissing(name)
	}
	return program
}

func (f *follower) lookUp(key lookup, isBare bool) Program {
	var file string
	if f.windows {
		file = findOnWindows(key)
	} else {
		file, _ = run.Find(key.name, key.dir, key.path)
	}
	if file == "" && !isBare {
		file = shell.Resolve(key.dir, key.name) // the command may make it executable first
	}
	if !disk.IsFile(file) {
		return Program{}
	}
	isScript := !f.isInstalled(file, key.dir, isBare)
	if isScript && !run.IsBatch(file) && !isPS1(file) { // those are run as text, whatever they begin with
		isScript = f.firstLine(file) != ""
	}
	return Program{Name: key.name, File: file, Identity: disk.Identity(file), IsScript: isScript}
}

// isInstalled reports whether a program is pinned by its identity only, and is neither shown nor followed.
func (f *follower) isInstalled(file, dir string, isBare bool) bool {
	switch {
	case f.windows && isBare && filepath.Dir(file) == dir: // cmd finds a bare name in the directory, which may be under AppData
		return false
	// Node's installer puts the launchers of npm beside node.exe
	case f.windows && disk.IsFile(filepath.Join(filepath.Dir(file), "node.exe")):
		return !strings.HasPrefix(file, f.result.Dir+string(filepath.Separator))
	case f.result.IsInstalled(file), strings.Contains(shell.Resolve("", file), "node_modules"):
		return true
	}
	return isBare && IsToolchain(file) && !strings.Contains(file, "node_modules")
}

// followExecutable follows a script that is started by its own name, as the system would start it.
func (f *follower) followExecutable(call shell.Call, file string) {
	script := f.pinFile(call, shell.Resolve("", file))
	interpreter, marked := strings.CutPrefix(f.firstLine(file), "#!")
	call.Args = append(shell.Words(file), call.Args[1:]...)
	switch {
	case run.IsBatch(file):
		f.followScript(script, "cmd", call)
	case isPS1(file) && isPowerShell(call.Shell):
		f.followScript(script, call.Shell, call)
	case script == nil, f.windows && call.Shell != "sh":
	case marked:
		f.followCall(call.With(append(shell.Words(strings.Fields(interpreter)...), call.Args...)...))
	default:
		f.followScript(script, "sh", call)
	}
}

// withBinOnPath returns the call's environment with bin, in the call's directory and each one above it, at the front of PATH.
func withBinOnPath(call shell.Call, bin string) shell.Env {
	path := call.Env.Lookup("PATH")
	for _, dir := range slices.Backward(shell.Upwards(call.Dir)) {
		path.Text = filepath.Join(dir, bin) + string(filepath.ListSeparator) + path.Text
	}
	path.Fixed = path.Fixed && call.Dir != ""
	return call.Env.With("PATH", path)
}
