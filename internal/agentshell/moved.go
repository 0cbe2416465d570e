package agentshell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact/keyshape"
)

// maxNamed is how many variables a hint names.
const maxNamed = 3

// MovedHint returns a line that names run_with_secrets, if the output of a command that failed in dir names a moved variable.
func MovedHint(output, dir string) string {
	names := movedVariables(output, dir)
	if names == nil {
		return ""
	}
	return "this shell does not have " + strings.Join(names[:min(len(names), maxNamed)], ", ") +
		", which keygrant keeps for this project. If the command needs that, run it with the MCP tool run_with_secrets."
}

// movedVariables returns the variables that output names, of those that import moved out of this project's env files.
func movedVariables(output, here string) (names []string) {
	here, err := filepath.EvalSymlinks(here)
	if err != nil {
		return nil
	}
	p := project.Find(here)
	words := strings.FieldsFunc(colourCode().ReplaceAllString(output, ""), func(r rune) bool {
		return r > '~' || r != '_' && !keyshape.IsAlphanumeric(byte(r))
	})
	if p.ID == "" || len(words) == 0 {
		return nil
	}
	slices.Sort(words)
	for _, path := range envFiles(here, p.Root, p.Main) {
		text, _ := dotenv.ReadFile(path) // a hint can do without one
		for name, entry := range dotenv.InForce(dotenv.Parse(text)) {
			_, isMoved := entry.Reference()
			if _, isNamed := slices.BinarySearch(words, name); isMoved && isNamed && os.Getenv(name) == "" {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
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
