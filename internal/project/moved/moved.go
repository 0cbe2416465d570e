// Package moved finds out whether a command failed because it lacked a variable that import moved to the store.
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

// Find returns the variables that output names, that import moved out of the project's env files, and that are not set.
// It maps each to a file that refers to it.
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
		text, _ := dotenv.ReadFile(path) // the result is only a hint, so skip an unreadable file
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

// envFiles returns the env files in dirs, down to the depth of a monorepo's packages. A full walk would slow every failure.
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
