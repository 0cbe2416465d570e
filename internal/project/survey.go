package project

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
)

// MaxFiles is how many files and directories a walk visits.
const MaxFiles = 1_000_000

var skipped = strings.Fields(".git node_modules vendor .venv venv target dist build .next .nuxt .output .cache .terraform .tox __pycache__")

// IsSkipped reports whether a directory of that name holds dependencies or build output.
func IsSkipped(name string) bool { return slices.Contains(skipped, name) }

// Walk calls visit for each file under dir, except in dependencies, build output and other projects.
// It returns false if it stopped at MaxFiles.
func Walk(dir string, visit func(path string)) (whole bool) { return WalkTo(MaxFiles, dir, visit) }

// WalkTo is Walk that goes at most depth directories down.
func WalkTo(depth int, dir string, visit func(path string)) (whole bool) {
	left := MaxFiles
	var walk func(from string, depth int)
	walk = func(from string, depth int) {
		entries, _ := os.ReadDir(from) // what keygrant cannot list, the person's commands cannot either
		if from != dir && slices.ContainsFunc(entries, StartsOtherProject) {
			return
		}
		for _, entry := range entries {
			left--
			switch path := filepath.Join(from, entry.Name()); {
			case left < 0:
				return
			case !entry.IsDir():
				visit(path)
			case depth > 0 && !IsSkipped(entry.Name()):
				walk(path, depth-1)
			}
		}
	}
	walk(dir, depth)
	return left >= 0
}

// StartsOtherProject reports whether an entry makes its directory another project, or a Python environment.
func StartsOtherProject(entry fs.DirEntry) bool {
	return slices.Contains([]string{".git", marker, "pyvenv.cfg"}, entry.Name())
}

// A Survey is the result of one walk through a project.
type Survey struct {
	// Paths are all its files, and Secrets those that HoldsSecrets accepts.
	Paths, Secrets []string
	Stacks         []stacks.Match
	// ErrSize is set if the walk stopped at MaxFiles. Err is set if a stack may be missing, for that or another reason.
	ErrSize, Err error
}

// Scan walks a project once. It reads only manifests and lock files.
func Scan(root string) *Survey {
	s := &Survey{}
	whole := Walk(root, func(path string) {
		s.Paths = append(s.Paths, path)
		if HoldsSecrets(path) && disk.IsFile(path) {
			s.Secrets = append(s.Secrets, path)
		}
		found, err := stacks.Detect(path)
		if s.Stacks = append(s.Stacks, found...); err != nil && disk.IsFile(path) {
			s.Err = err
		}
	})
	if !whole {
		s.ErrSize = fmt.Errorf("%s is over the limit of %d files", root, MaxFiles)
	}
	s.Err = cmp.Or(s.ErrSize, s.Err)
	return s
}
