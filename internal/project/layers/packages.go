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

type manifest struct {
	Name                          string
	Dependencies, DevDependencies map[string]string
}

// packages returns a program for each package with env files that a monorepo's task runner may start.
// The root is one of them, as a package with no file may read the root's.
func (l *Layers) packages(call shell.Call) (programs []*program) {
	manifests := map[string]manifest{}
	project.Walk(call.Dir, func(path string) {
		if filepath.Base(path) == "package.json" {
			var m manifest
			text, _ := disk.ReadText(path, 1<<20) // with no name, it may be any filter's
			_ = confedit.DecodeJSON(text, &m)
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
		programs = append(programs, p)
	}
	return orDefault(programs, []*program{unknown(call)})
}

// filtered returns the packages that a call names, with those that they depend on. A filter that is not plainly one package's may be any.
func filtered(call shell.Call, manifests map[string]manifest) (dirs []string) {
	all := slices.Sorted(maps.Keys(manifests))
	filters, _ := values(call, "--filter", "-F")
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
