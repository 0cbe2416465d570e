package layers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
)

// A load is an env file that the command puts in the environment of its programs.
type load struct {
	*layer
	// maybe is set if that depends on a condition.
	maybe bool
}

// findLoads returns the files that the command's shell sources, or its Makefile includes.
func (l *Layers) findLoads() (loads []load) {
	for _, script := range l.query.Command.Scripts {
		if project.IsEnvFile(script.Path) {
			loads = append(loads, load{overriding(l.files.read(script.Path)), script.Maybe})
		}
	}
	mayBeEnvFile := func(name string) bool { return strings.Contains(name, ".env") || strings.HasSuffix(name, "}") }
	if !slices.ContainsFunc(l.query.Command.UnknownLoads, mayBeEnvFile) {
		return loads
	}
	for _, path := range slices.Sorted(maps.Keys(l.query.Stored)) { // it could be any environment's
		if file := l.files.read(path); file.env != "" {
			loads = append(loads, load{overriding(file), true})
		}
	}
	return loads
}

// launch returns the files that are in force under a call of dotenv.
func (l *Layers) launch(call shell.Call) []*layer {
	call = ownArguments(call)
	names, _ := values(call, "-e -f")
	names = orDefault(names, []string{".env"})
	if at := indexOfArg(call, "-c"); at >= 0 {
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
	if hasArg(call, "-o", "--override") {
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

func (l *Layers) underLauncher(programs []program) []program {
	for i := range programs {
		if !programs[i].contained {
			programs[i].named = slices.Concat(programs[i].named, l.launched)
		}
	}
	return programs
}

// copied returns a stack for each env file that the command may put in another's place, as `cp .env.production .env` does.
func (l *Layers) copied() (stacks []stack) {
	stages := slices.Concat(l.query.Command.Pipelines...)
	isRedirected := slices.ContainsFunc(stages, func(s shell.Stage) bool { return project.IsEnvFile(s.File) })
	for _, call := range l.query.Command.Calls {
		sources := call.Args[1:]
		if shell.Among(call.Name(), "cp ln mv install") && len(sources) > 1 && project.IsEnvFile(sources[len(sources)-1].Text) {
			sources = sources[:len(sources)-1]
		} else if call.Name() != "cat" || !isRedirected {
			continue
		}
		if files := l.files.named(cmp.Or(call.Dir, l.query.Dir), project.Mentions(shell.Joined(sources).Text)); files != nil {
			stacks = append(stacks, stack{layers: files, env: envOf(files), partial: l.query.Env != ""})
		}
	}
	return stacks
}

// exported returns each set of loaded files that may be in force when a program starts.
func (l *Layers) exported(p *program) (alternatives [][]*layer) {
	var envs []string
	for _, file := range l.loads {
		isRuledOut := file.maybe && l.query.Env != "" && file.env != l.query.Env
		if file.env == "" || isRuledOut || slices.Contains(envs, file.env) {
			continue
		}
		// Another program may have run before it was loaded.
		mayBeUnloaded := file.maybe || len(l.programs) > 1 && l.loads[0].env == ""
		if envs == nil && l.query.Env == "" && mayBeUnloaded {
			envs = append(envs, "")
		}
		envs = append(envs, file.env)
	}
	if p.contained {
		return [][]*layer{nil}
	}
	for _, env := range orDefault(envs, []string{""}) {
		var layers []*layer
		for _, file := range l.loads {
			if file.env == "" || file.env == env {
				layers = append(layers, file.layer)
			}
		}
		alternatives = append(alternatives, layers)
	}
	return alternatives
}

// namesItsFiles reports whether a call is of dotenv, with plain file names.
func namesItsFiles(call shell.Call) bool {
	return call.Name() == "dotenv" && shell.Joined(ownArguments(call).Args).Fixed
}

// ownArguments returns a launcher's call without the command that it starts.
func ownArguments(call shell.Call) shell.Call {
	return upTo(call, "--", "run")
}
