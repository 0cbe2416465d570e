package importer

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
)

// A DeletedFile is an env file that no longer exists, and the variables that it had references for.
type DeletedFile struct {
	Path, Rel string
	Names     []string
}

// FindDeleted returns the deleted env files of p. stored lists p's secrets by the path of
// their file, and whether a line referred to each. It omits a secret that one of the remaining files refers to.
func FindDeleted(p project.Project, stored map[string]map[string]bool, remaining func() Files) (deleted []DeletedFile) {
	referred := sync.OnceValue(func() map[string]bool {
		addresses := map[string]bool{}
		for _, f := range remaining() {
			for _, s := range f.References() {
				addresses[s.Stored] = true
			}
		}
		return addresses
	})
	for _, path := range slices.Sorted(maps.Keys(stored)) {
		g := DeletedFile{Path: path}
		g.Rel, _ = p.Rel(path)
		isDeleted := isAbsent(path) && isAbsent(filepath.Join(p.Main, g.Rel))
		if !isDeleted || !project.IsEnvFile(path) || isAbsent(filepath.Dir(path)) { // a package may be on another branch
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(stored[path])) {
			if stored[path][name] && !referred()[g.Rel+"/"+name] {
				g.Names = append(g.Names, name)
			}
		}
		if g.Names != nil {
			deleted = append(deleted, g)
		}
	}
	return deleted
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Write makes the file again, with a reference for each variable.
func (g DeletedFile) Write() error {
	text := ""
	for _, name := range g.Names {
		text += referenceLine(name, g.Rel+"/"+name) + "\n"
	}
	return disk.Create(g.Path, []byte(text))
}
