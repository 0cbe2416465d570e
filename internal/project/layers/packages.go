package layers

import (
	"maps"
	"path/filepath"
	"slices"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

type packageJSON struct {
	Name                          string
	Dependencies, DevDependencies map[string]string
}

// packages returns a program for each package with env files that a monorepo's task runner may start.
// The root counts too, because a package without env files may read the root's.
func (l *Layers) packages(call shell.Call) (programs []*program) {
	manifests := map[string]packageJSON{}
	project.Walk(call.Dir, func(path string) {
		if filepath.Base(path) == "package.json" {
			var m packageJSON
			text, _ := disk.ReadText(path, 1<<20) // an unreadable package has no name, so a filter selects all packages
			_ = confedit.DecodeJSON(text, &m)
			manifests[filepath.Dir(path)] = m
		}
	})
	for _, dir := range selectedPackages(call, manifests) {
		if len(l.files.envFilesIn(dir)) == 0 {
			continue
		}
		inPackage := call
		inPackage.Dir = dir
		p := genericProgram(inPackage)
		p.name += "'s task in " + filepath.Base(dir)
		programs = append(programs, p)
	}
	return orDefault(programs, []*program{genericProgram(call)})
}

// selectedPackages returns the packages that a call's filters name, and their dependencies.
// A filter that is not exactly one package's name selects all of them.
func selectedPackages(call shell.Call, manifests map[string]packageJSON) (dirs []string) {
	all := slices.Sorted(maps.Keys(manifests))
	filters, _ := optionValues(call, "--filter", "-F")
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
