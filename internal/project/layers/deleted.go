package layers

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
)

// CheckDeleted returns an error if the command would lack a variable only because its env file was deleted, as by `git
// clean`. It also returns one if an env file is a pipe, which can be read only once.
func (l *Layers) CheckDeleted() error {
	if l.query.Files != nil {
		return nil // Read has checked that these exist
	}
	for _, p := range l.programs {
		for _, file := range p.layers() {
			if isPipe(file.path) {
				return fmt.Errorf("%s is a pipe, which keygrant reads only if it is named: "+
					"give --env-file %[1]s, or name the secrets", file.name)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(l.query.Stored)) {
		if !project.HoldsVariables(path) || disk.IsFile(path) {
			continue
		}
		for _, p := range l.programs {
			if !l.wouldRead(p, path) {
				continue
			}
			if address := l.missingSecret(p, l.files.read(path)); address != "" {
				return fmt.Errorf("%s is gone, but its secrets are still stored: `keygrant import` writes its references again; "+
					"if you deleted it on purpose, run `keygrant rm %s`", l.files.read(path).name, address)
			}
		}
	}
	return nil
}

// wouldRead reports whether a program names a file, or would look for it in its environment.
func (l *Layers) wouldRead(p *program, path string) bool {
	isNamed := slices.ContainsFunc(p.layers(), func(other *layer) bool { return other.path == path })
	env := envOfFile(path)
	isForEnv := project.IsEnvFile(path) && (env == "" || env == cmp.Or(l.Env, l.fallback))
	return isNamed || isForEnv && slices.Contains(l.files.dirsFromRoot(p.dir), filepath.Dir(path))
}

func (p *program) layers() (all []*layer) {
	for _, s := range p.stacks {
		all = append(all, s.layers...)
	}
	return all
}

// missingSecret returns the address of a secret that the program lacks because a file was deleted, or "".
func (l *Layers) missingSecret(p *program, gone *layer) string {
	if gone.exists { // it exists in the main checkout
		return ""
	}
	given, set := map[string]bool{}, map[string]bool{}
	for _, other := range p.layers() {
		for name, address := range other.references {
			given[address], set[name] = true, true
		}
		for name := range other.lines {
			set[name] = true
		}
	}
	rel, _ := l.files.project(filepath.Dir(gone.path)).Rel(gone.path)
	for _, name := range slices.Sorted(maps.Keys(l.query.Stored[gone.path])) {
		_, isInherited := l.query.Environ[name]
		isReplaced := isInherited || set[name]
		if address := rel + "/" + name; l.query.Stored[gone.path][name] && !isReplaced && !given[address] {
			return address
		}
	}
	return ""
}
