package layers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

type manifest struct {
	Name                          string
	Dependencies, DevDependencies map[string]string
}

// readJSON leaves empty what is absent, malformed or of another type, which its own program cannot use either.
func (l *Layers) readJSON(path string, into any) {
	text, err := disk.ReadText(path, 1<<20)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		l.files.refuse(err)
	}
	if err := confedit.DecodeJSON(text, into); errors.Is(err, confedit.ErrLimit) {
		l.files.refuse(fmt.Errorf("%s: %w", path, err))
	}
}

// packages returns a program for each package with env files that a monorepo's task runner may start.
func (l *Layers) packages(call shell.Call) (programs []*program) {
	root := l.files.project(call.Dir).Root
	manifests := map[string]manifest{}
	project.Walk(call.Dir, func(path string) {
		if filepath.Base(path) == "package.json" && filepath.Dir(path) != root {
			var m manifest
			l.readJSON(path, &m)
			manifests[filepath.Dir(path)] = m
		}
	})
	for _, dir := range filtered(call, manifests) {
		if len(l.files.in(dir)) == 0 {
			continue
		}
		inPackage := call
		inPackage.Dir = dir
		p := unknown(inPackage)
		p.name += "'s task in " + filepath.Base(dir)
		if call.Name() == "turbo" {
			p.check = l.turboCheck(call, root, dir, manifests[dir].Name)
		}
		programs = append(programs, p)
	}
	return orDefault(programs, []*program{unknown(call)})
}

// filtered returns the packages that a call names, with those that they depend on. A filter that is not plainly one package's may be any.
func filtered(call shell.Call, manifests map[string]manifest) (dirs []string) {
	all := slices.Sorted(maps.Keys(manifests))
	filters, _ := values(call, "--filter -F")
	for _, filter := range filters {
		named := filepath.Join(call.Dir, filter)
		at := slices.IndexFunc(all, func(dir string) bool { return manifests[dir].Name == filter || dir == named })
		if at < 0 {
			return all
		}
		dirs = append(dirs, all[at])
	}
	for i := 0; i < len(dirs); i++ {
		for _, dir := range all {
			name, user := manifests[dir].Name, manifests[dirs[i]]
			if user.Dependencies[name]+user.DevDependencies[name] != "" && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return orDefault(dirs, all)
}

type turboSettings struct {
	EnvMode                         string
	GlobalEnv, GlobalPassThroughEnv []string
	Tasks                           map[string]struct{ Env, PassThroughEnv []string }
}

// turboCheck returns the check for a package's own secrets. Turborepo passes on only the variables that it is told of.
func (l *Layers) turboCheck(call shell.Call, root, dir, name string) func(string, *layer) error {
	var shared, own turboSettings
	for _, file := range []string{"turbo.json", "turbo.jsonc"} {
		l.readJSON(filepath.Join(root, file), &shared)
		l.readJSON(filepath.Join(dir, file), &own)
	}
	modes, _ := values(call, "--env-mode")
	if slices.Contains(append(modes, shared.EnvMode, call.Env.Setting("TURBO_ENV_MODE").Text), "loose") {
		return nil
	}
	return func(variable string, from *layer) error {
		for _, arg := range call.Args[1:] {
			patterns, isTask := slices.Concat(shared.GlobalEnv, shared.GlobalPassThroughEnv, []string{"NEXT_PUBLIC_*", "VITE_*"}), false
			for key, tasks := range map[string]turboSettings{arg.Text: shared, name + "#" + arg.Text: shared, "/" + arg.Text: own} {
				task, exists := tasks.Tasks[strings.TrimPrefix(key, "/")]
				patterns, isTask = slices.Concat(patterns, task.Env, task.PassThroughEnv), isTask || exists
			}
			passes := slices.ContainsFunc(patterns, func(pattern string) bool {
				matches, _ := path.Match(pattern, variable)
				return matches
			})
			if isTask && !passes && filepath.Dir(from.path) == dir {
				return fmt.Errorf("turbo would keep %s of %s from the task %s: "+
					"add it to that task's env in turbo.json, or give turbo --env-mode=loose", variable, from.name, arg.Text)
			}
		}
		return nil
	}
}
