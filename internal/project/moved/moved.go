// Package moved explains a failed command by the variables that import has moved.
package moved

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/secrets/varname"
)

// Find returns the variables that output names, of those that import moved out of the project's env files and that
// are not set. Each is mapped to a file that refers to it.
func Find(output, here string, isSet func(name string) bool) map[string]string {
	here, err := filepath.EvalSymlinks(here)
	if err != nil {
		return nil
	}
	p := project.Find(here)
	words := strings.FieldsFunc(colourCode().ReplaceAllString(output, ""), func(r rune) bool { return !varname.IsPart(r) })
	if p.ID == "" || len(words) == 0 {
		return nil
	}
	slices.Sort(words)
	files := map[string]string{}
	for _, path := range envFiles(here, p.Root, p.Main) {
		text, _ := dotenv.ReadFile(path) // a hint can do without one
		for name, entry := range dotenv.Effective(dotenv.Parse(text)) {
			_, isMoved := entry.Reference()
			if _, isNamed := slices.BinarySearch(words, name); isMoved && isNamed && !isSet(name) {
				files[name] = cmp.Or(files[name], path)
			}
		}
	}
	return files
}

var colourCode = lazy.Regexp("\x1b\\[[0-9;]*m")

// envFiles returns those in dirs, and as far below them as a monorepo keeps its packages. A whole walk would slow every failure.
func envFiles(dirs ...string) (paths []string) {
	const depth = 2
	for _, dir := range slices.Compact(dirs) {
		project.WalkTo(depth, dir, func(path string) {
			if project.HoldsSecrets(path) {
				paths = append(paths, path)
			}
		})
	}
	return paths
}
