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

// findLoads notes the files that the command's shell sources, or its Makefile includes.
func (l *Layers) findLoads() {
	text := l.query.Text
	for _, script := range l.query.Command.Scripts {
		text += "\n" + script.Text
		if project.IsEnvFile(script.Path) {
			l.addLoad(script.Path, script.Maybe)
		}
	}
	exported := project.FindEnvPaths(strings.Join(exportsOutput().FindAllString(text, -1), "\n"))
	for _, call := range l.query.Command.Calls {
		for _, arg := range call.Args[1:] {
			if shell.OneOf(call.Name(), "cat", "grep", "egrep", "sed") && slices.Contains(exported, arg.Text) {
				l.addLoad(shell.Abs(cmp.Or(call.Dir, l.query.Dir), arg.Text), call.Maybe)
			}
		}
	}
	mayBeEnvFile := func(name string) bool { return strings.Contains(name, ".env") || strings.HasSuffix(name, "}") }
	if !slices.ContainsFunc(l.query.Command.UnknownLoads, mayBeEnvFile) {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(l.query.Stored)) { // it could be any environment's
		if l.files.read(path).env != "" {
			l.addLoad(path, true)
		}
	}
}

// addLoad records a file that the command sources. maybe is set if that depends on a condition.
func (l *Layers) addLoad(path string, maybe bool) {
	file := overriding(l.files.read(path))
	l.loads = append(l.loads, file)
	l.mayNotLoad = l.mayNotLoad || maybe && file.env != ""
}

// namedByFiles returns the environments of the files that a program is given. It adds the default if it may run without them.
func (l *Layers) namedByFiles(p *program) (envs []string) {
	if env := envOf(p.named); env != "" {
		envs = []string{env}
	}
	if p.contained {
		return envs
	}
	for _, file := range l.loads {
		if file.env != "" {
			envs = append(envs, file.env)
		}
	}
	l.Varies = l.Varies || l.mayNotLoad
	mayRunEarlier := envOf(l.loads) != "" && len(l.programs) > 1 && l.loads[0].env == ""
	if l.mayNotLoad || mayRunEarlier {
		envs = append(envs, l.fallback)
	}
	return envs
}

// launch returns the files that are in force under a call of dotenv.
func (l *Layers) launch(call shell.Call) []*layer {
	names, _ := values(call, "-e", "-f")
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
		return slices.Concat(l.launched, own)
	}
	// The first wins, and so does what is already set.
	slices.Reverse(own)
	return slices.Concat(own, l.launched)
}

func overriding(file *layer) *layer {
	same := *file
	same.overrides = true
	return &same
}
