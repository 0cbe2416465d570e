package layers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/project"
)

// exportsOutput matches a line such as `export $(cat .env)`.
var exportsOutput = lazy.Regexp(`\b(?:export|env|eval)[ \t]+"?\$+\(.*`)

// findSourced finds the env files that the command's shell sources, or that its Makefile includes.
func (l *Layers) findSourced() {
	text := l.query.Text
	for _, script := range l.query.Command.Scripts {
		text += "\n" + script.Text
		if project.IsEnvFile(script.Path) {
			l.addSourced(script.Path, script.Maybe)
		}
	}
	exported := project.FindEnvPaths(strings.Join(exportsOutput().FindAllString(text, -1), "\n"))
	for _, call := range l.query.Command.Calls {
		for _, arg := range call.Args[1:] {
			if shell.OneOf(call.Name(), "cat", "grep", "egrep", "sed") && slices.Contains(exported, arg.Text) {
				l.addSourced(shell.Abs(cmp.Or(call.Dir, l.query.Dir), arg.Text), call.Maybe)
			}
		}
	}
	mayBeEnvFile := func(name string) bool { return strings.Contains(name, ".env") || strings.HasSuffix(name, "}") }
	if !slices.ContainsFunc(l.query.Command.UnknownLoads, mayBeEnvFile) {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(l.query.Stored)) { // the unknown file could belong to any environment
		if l.files.read(path).env != "" {
			l.addSourced(path, true)
		}
	}
}

// addSourced records a file that the command sources. maybe is set if that depends on a condition.
func (l *Layers) addSourced(path string, maybe bool) {
	file := overriding(l.files.read(path))
	l.sourced = append(l.sourced, file)
	l.mayNotSource = l.mayNotSource || maybe && file.env != ""
}

// namedByFiles returns the environments of the files that a program is given.
// It adds the default if the program may run without those files.
func (l *Layers) namedByFiles(p *program) (envs []string) {
	if env := envOf(p.named); env != "" && !p.hasUnknownFile {
		envs = []string{env}
	}
	if p.inContainer {
		return envs
	}
	for _, file := range l.sourced {
		if file.env != "" {
			envs = append(envs, file.env)
		}
	}
	l.Varies = l.Varies || l.mayNotSource
	mayRunEarlier := envOf(l.sourced) != "" && len(l.programs) > 1 && l.sourced[0].env == ""
	if l.mayNotSource || mayRunEarlier {
		envs = append(envs, l.fallback)
	}
	return envs
}

// dotenvLayers returns the files that apply to the program that a call of dotenv starts. call has only dotenv's own arguments.
func (l *Layers) dotenvLayers(call shell.Call) []*layer {
	names, _ := optionValues(call, "-e", "-f")
	names = orDefault(names, []string{".env"})
	if at := call.Index("-c"); at >= 0 {
		endings := []string{".local", ""}
		if at+1 < len(call.Args) && !strings.HasPrefix(call.Args[at+1].Text, "-") {
			env := "." + call.Args[at+1].Text
			endings = []string{env + ".local", ".local", env, ""}
		}
		var cascade []string
		for _, name := range names {
			for _, ending := range endings {
				cascade = append(cascade, name+ending)
			}
		}
		names = cascade
	}
	own := l.files.named(call.Dir, names)
	if call.Has("-o", "--override") {
		for i, file := range own {
			own[i] = overriding(file)
		}
		return slices.Concat(l.fromDotenv, own)
	}
	// Without --override, the first file wins, and variables that are already set win over all of them.
	slices.Reverse(own)
	return slices.Concat(own, l.fromDotenv)
}

// overriding returns a copy of file whose values replace those in the environment.
func overriding(file *layer) *layer {
	same := *file
	same.overrides = true
	return &same
}
