package layers

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/stacks"
)

// ShellEnv returns the environment of a shell that has these layers. If the files name none, it is development.
func (l *Layers) ShellEnv() string {
	return cmp.Or(l.Env, strings.Join(l.Envs, ","), l.envNamed(development))
}

// Referenced returns the variables that have secrets in a shell's directory. It skips the files of other environments.
func (l *Layers) Referenced() (variables []string) {
	for _, path := range l.files.envFilesFromRoot(l.query.Dir) {
		if file := l.files.read(path); file.env == "" || file.env == l.ShellEnv() {
			variables = slices.AppendSeq(variables, maps.Keys(file.references))
		}
	}
	return sorted(variables)
}

// Conflict checks a process that runs in a shell.
// If the process is for another environment, in which one of the shell's variables has a different
// value, Conflict returns that environment and that variable.
func (l *Layers) Conflict(args []string, environ map[string]string) (env, variable string) {
	call := shell.Call{Args: shell.Words(WithoutInterpreter(args)...), Env: shell.NewEnv(environ)}
	if isLauncherOrTool(call) { // the programs that they start are checked separately
		return "", ""
	}
	p := genericProgram(call)
	p.loader = stacks.ForProgram(p.name)
	envs := l.namedBy(p)
	if slices.Contains(stacks.TestWords, p.name) {
		envs = []string{test}
	}
	for _, env := range envs {
		if env = l.envNamed(env); env == "" || env == l.ShellEnv() {
			continue
		}
		own := layerStack{layers: l.inOrder(l.query.Dir, env, stacks.OwnFiles[1:], false)}
		for _, variable := range l.Variables() {
			given := l.decide(variable, false, false).resolution
			if given.address == "" {
				continue
			}
			theirs, _ := own.resolve(variable)
			isReplaced := theirs.from != nil && !l.agree(theirs, given)
			crossesDeployed := IsDeployed(env) || IsDeployed(given.from.env)
			isPrivate := theirs.from == nil && given.from.env != "" && crossesDeployed
			if isReplaced || isPrivate {
				return env, variable
			}
		}
	}
	return "", ""
}

// WithoutInterpreter returns the arguments of a running process as they were typed.
// For a known program, it removes the interpreter.
func WithoutInterpreter(args []string) []string {
	if len(args) == 1 { // npm and others replace their arguments with a title
		args = orDefault(strings.Fields(args[0]), args)
	}
	interpreter := strings.TrimRight(filepath.Base(args[0]), "0123456789.")
	script := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }) + 1
	if script == 0 || !shell.OneOf(interpreter, "node", "bun", "python", "ruby", "php") {
		return args
	}
	name := strings.TrimSuffix(filepath.Base(args[script]), filepath.Ext(args[script]))
	isKnown := stacks.ForProgram(name) != nil || slices.Contains(launchers, name) || slices.Contains(stacks.TestWords, name)
	if !isKnown || name == test {
		return args
	}
	return append([]string{name}, args[script+1:]...)
}
