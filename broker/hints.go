package broker

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/project/moved"
)

// unservedNotes says which secrets may not have reached the command because their files were not served.
func unservedNotes(p *plan.Plan, hasFailed bool) (notes []string) {
	if p.Dropped != "" {
		notes = append(notes, p.Dropped)
	}
	if p.Unserved != nil && (hasFailed || p.Confinement == plan.Waived) {
		notes = append(notes, "the secrets were given as variables only. Not filled in: "+strings.Join(p.Unserved, "; "))
	}
	return notes
}

// movedHint returns a hint if a failed command's output names a variable that import moved and the command did not get.
func movedHint(p *plan.Plan, printed *moved.Excerpt) []string {
	if p.Server != "" || p.Interactive != nil {
		return nil
	}
	head, tail := printed.Ends()
	files := moved.Find(head+"\n"+tail, p.Dir, func(name string) bool { return p.Env[name] != "" || p.Binds(name) })
	if len(files) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(files)))
	file, _ := filepath.Rel(p.Dir, files[name])
	const text = "the command did not get %s, which was imported from %s. If it needs it, name all its env files with --env-file, " +
		"or its environment with --env (for an agent: env_files, env)"
	return []string{fmt.Sprintf(text, name, file)}
}
