// Package plain checks that a command can do only what its text says: it runs no project code and names no file.
//
// It uses a short allowlist of programs and their options. Anything else is not plain.
package plain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

// codeLoadingVariables make even a program on the allowlist load other code.
var codeLoadingVariables = strings.Fields("LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH OPENSSL_CONF")

// Check returns an error that says why a pinned command is not plain, or nil if it is plain. root is the project's
// directory, and secrets are the names of the variables that hold a secret.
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
	for _, name := range secrets { // a secret such as HOME would change where the start-up files are
		env = env.With(name, shell.Unknown)
	}
	for _, name := range codeLoadingVariables {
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

// isInstalled reports whether a program was installed by the system or a package manager, outside all of dirs.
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

// isPlainCall reports whether a call is on the allowlist, and its arguments are the same on every run.
func isPlainCall(call shell.Call, secrets []string) bool {
	p, isListed := programs[call.Name()]
	if !isListed || call.Env.Exported() != nil || call.Input.File != "" {
		return false
	}
	if call.Name() == "timeout" { // the program that it starts is checked as a call of its own
		return true
	}
	// A grant is tied to the values of its secrets. Any other variable could change between runs.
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
