package layers

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/compose"
	"keygrant/internal/sys/disk"
)

// containers returns what Compose itself reads, and each container that is given env files.
func (l *Layers) containers(call shell.Call) []*program {
	named, fixed := optionValues(call, "--env-file")
	isCompose := strings.HasSuffix(call.Name(), "compose") || call.Has("compose")
	if !fixed || !isCompose && named == nil {
		return []*program{genericProgram(call)}
	}
	if !isCompose {
		return []*program{l.container(call, call.Name(), named)}
	}
	files, err := ComposeFiles(call, l.files.dirsFromRoot(call.Dir))
	l.files.fail(err)
	if files == nil {
		return []*program{genericProgram(call)}
	}
	dir, all, services := files[0].Dir, "", map[string][]string{}
	for _, file := range files {
		all += file.Text
		for service, names := range file.EnvFiles {
			for _, name := range names {
				services[service] = append(services[service], shell.Abs(file.Dir, name))
			}
		}
	}
	programs := []*program{{
		name: "Compose", dir: dir, call: call,
		named: l.files.named(call.Dir, orDefault(named, []string{filepath.Join(dir, ".env")})),
	}}
	for _, service := range slices.Sorted(maps.Keys(services)) {
		p := l.container(call, "the service "+service, services[service])
		// A name such as .env.${STAGE} can be any environment's.
		if strings.Contains(strings.Join(services[service], ""), "$") {
			p.searchesFiles, p.hasUnknownFile = true, true
		}
		programs = append(programs, p)
	}
	// Compose itself fills in the variables of every file, the services' env files included.
	programs[0].needs = func(variable string) bool {
		isUsed := func(p *program) bool {
			return slices.ContainsFunc(p.named, func(file *layer) bool { return file.uses[variable] })
		}
		prefix, _, _ := strings.Cut(variable, "_")
		return shell.OneOf(prefix, "COMPOSE", "DOCKER") || strings.Contains(all, variable) || slices.ContainsFunc(programs, isUsed)
	}
	return programs
}

// ComposeFiles reads the Compose files of a call, and all that they include. dirs are the directories to search, the nearest last.
func ComposeFiles(call shell.Call, dirs []string) ([]compose.File, error) {
	paths := composePaths(call, dirs)
	if paths == nil {
		return nil, nil
	}
	dir := filepath.Dir(paths[0])
	if named, _ := optionValues(call, "--project-directory"); named != nil {
		dir = shell.Abs(call.Dir, named[0])
	}
	return compose.Load(dir, paths)
}

// composePaths returns the files that a call names, or else those of the last of dirs that has any.
func composePaths(call shell.Call, dirs []string) (files []string) {
	call = upTo(call, "logs", "rm", "run", "exec") // after its command, -f means follow or force
	names, _ := optionValues(call, "-f", "--file")
	for _, name := range orDefault(names, filepath.SplitList(call.Env.Lookup("COMPOSE_FILE").Text)) {
		files = append(files, shell.Abs(call.Dir, name))
	}
	for i := len(dirs) - 1; i >= 0 && files == nil; i-- {
		for _, kind := range []string{"", ".override"} {
			for _, name := range []string{"compose%s.yaml", "compose%s.yml", "docker-compose%s.yml", "docker-compose%s.yaml"} {
				if file := filepath.Join(dirs[i], fmt.Sprintf(name, kind)); disk.Exists(file) {
					files = append(files, file)
					break
				}
			}
		}
	}
	return files
}

// container returns a program for a container. It inherits a variable only if its env file has a line that passes it on.
func (l *Layers) container(call shell.Call, name string, files []string) *program {
	p := &program{name: name, dir: call.Dir, call: call, named: l.files.named(call.Dir, files), inContainer: true}
	p.check = func(variable string, from *layer) error {
		isHeldBack := slices.Contains(p.named, from) && !from.inherits[variable] && l.query.Stored[from.path][variable]
		if isHeldBack || from.isReferenceText[variable] {
			return fmt.Errorf("%s would not get %s, as %s does not pass it on: run `keygrant import` to fix the file",
				name, variable, from.name)
		}
		// Within one directory, import has already checked such values.
		for _, earlier := range p.named[:max(0, slices.Index(p.named, from))] {
			if earlier.uses[variable] && filepath.Dir(earlier.path) != filepath.Dir(from.path) {
				return fmt.Errorf("a value in %s is made from %s, and %s would get it with the one of %s", earlier.name, variable, name, from.name)
			}
		}
		return nil
	}
	return p
}
