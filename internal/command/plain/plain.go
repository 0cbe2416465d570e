// Package plain tells whether a command can do only what its text says: it runs no project code and names no file.
//
// It goes by a short list of programs and their options. Whatever is not on the list is not plain.
package plain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

// loaders make a listed program load code.
var loaders = strings.Fields("LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH OPENSSL_CONF")

// Check returns an error that says why a command that is pinned is not plain, if it is not. basis is its reading,
// root is the project's directory, and secrets are the variables that hold one.
func Check(command pin.Invocation, pinned *pin.Result, root string, secrets []string) error {
	if len(pinned.Scripts) > 0 {
		return fmt.Errorf("it runs %s", pinned.Scripts[0].Label)
	}
	for _, write := range pinned.Writes {
		if !shell.OneOf(write.File.Text, "/dev/null", "/dev/stdout", "/dev/stderr", "1", "2", "-") {
			return fmt.Errorf("it names the file %.100s", write.File.Text)
		}
	}
	env := command.Env
	for _, name := range secrets { // one may say where the start-up files are
		env = env.With(name, shell.Unknown)
	}
	for _, name := range loaders {
		for _, path := range filepath.SplitList(env.Lookup(name).Text) {
			if path != "" && (!filepath.IsAbs(path) || isWithin(path, root)) {
				return fmt.Errorf("%s can load the project's code", name)
			}
		}
	}
	for _, program := range pinned.Programs {
		if !isInstalled(program.File, root, pinned.Dir) || !isInstalled(shell.Resolve("", program.File), root, pinned.Dir) {
			return fmt.Errorf("%s is not installed outside the project", program.File)
		}
		if err := programs[shell.ProgramName(program.Name)].checkStartup(program.File, env); err != nil {
			return err
		}
	}
	for _, call := range pinned.Calls {
		isFound := slices.ContainsFunc(pinned.Programs, func(p pin.Program) bool { return p.Name == call.Args[0].Text })
		if !isFound || !isPlainCall(call, secrets) {
			return fmt.Errorf("%.40s could use a file or run code that changes", call.Name())
		}
	}
	if shell.OneOf(command.Shell, "sh", "bash") {
		return checkSyntax(command.Script)
	}
	return nil
}

// isInstalled reports whether a program is the system's or a package manager's, and outside each of the project's directories.
func isInstalled(path string, dirs ...string) bool {
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		if pin.IsSystem(path) {
			return !(&pin.Result{Dir: dir}).IsInstalled(path)
		}
		return !pin.IsToolchain(path) || isWithin(path, dir)
	})
}

func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func isPlainCall(call shell.Call, secrets []string) bool {
	p, isListed := programs[call.Name()]
	if !isListed || call.Env.Exported() != nil || call.Input.File != "" {
		return false
	}
	if call.Name() == "timeout" { // what it starts is judged by itself
		return true
	}
	// A grant rests on the values of its secrets, and on no other variable's.
	isOther := func(name string) bool { return !slices.Contains(secrets, name) || !call.Env.IsInitial(name) }
	for _, arg := range call.Args[1:] {
		hidesEscape := strings.HasPrefix(arg.Text, `\`) // as in $'\x40file'
		isOneWord := arg.Vars() != nil && !arg.Splits && !hidesEscape
		if !arg.Fixed && (!isOneWord || slices.ContainsFunc(arg.Vars(), isOther)) {
			return false
		}
	}
	return p.allows(call.Name(), shell.Texts(call.Args[1:]))
}
