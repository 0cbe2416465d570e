package admin

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"keygrant/broker/internal/plan"
	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// A checkout is a directory whose files may refer to secrets.
type checkout struct {
	project.Project
	// isProject is set if a marker, git or the store shows that it is a project. Only then is it searched in depth.
	isProject bool
	// named are files to read that the search would not find.
	named []string
}

// checkouts returns every checkout that can be found from the store, the audit log and dirs. Only the log shows a
// project that has moved, or one that uses only shared secrets.
func (a *Admin) checkouts(c *secrets.Catalog, dirs []string) (found []checkout) {
	starts, stored := set{}, map[string]string{}
	for _, dir := range append(a.gate.Log.Dirs(), dirs...) {
		starts[dir] = true
	}
	for id, known := range c.Projects() {
		starts[known.Root], stored[known.Root] = true, id
	}
	roots := set{}
	for start := range starts {
		if dir, err := disk.RealDir(start); err == nil && filepath.IsAbs(start) {
			p := project.Find(dir)
			for _, root := range append(p.Checkouts(), p.Root) {
				roots[root] = true
			}
		}
	}
	user, _ := disk.RealDir(userHome())
	roots[user] = true
	delete(roots, "")
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		place := plan.At(c, root)
		own := checkout{Project: place.Project}
		if own.ID == "" {
			own.ID = stored[root] // an earlier uninstall removed its marker
		}
		own.isProject = own.IsMarked() && root != user
		paths := slices.Collect(maps.Keys(place.Stored()))
		if !own.isProject { // it may be any directory, and of any size
			paths = filesIn(root, project.HoldsSecrets)
		}
		if root == user {
			paths = append(paths, filesIn(filepath.Join(user, ".aws"), project.HoldsSecrets)...)
		}
		own.named = slices.DeleteFunc(slices.Sorted(slices.Values(paths)), func(path string) bool { return !disk.IsFile(path) })
		found = append(found, own)
	}
	return found
}

func filesIn(dir string, isWanted func(path string) bool) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); isWanted(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
