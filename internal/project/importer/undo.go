package importer

import (
	"errors"
	"fmt"
	"slices"
)

// An Undo is a plan to put values back in files. Making it changes nothing, and it holds no value.
type Undo struct {
	Lines []Line
	// Warnings are for the prompt that releases the values.
	Warnings []string
	// Problems says which secrets cannot go back.
	Problems error
}

// A Line is one place where a value goes.
type Line struct {
	File    *File
	Setting *Setting
	// ID is the secret's in the store.
	ID string
}

// Add adds the plan for other files, such as another project's.
func (u *Undo) Add(other Undo) {
	u.Lines, u.Warnings = append(u.Lines, other.Lines...), append(u.Warnings, other.Warnings...)
	u.Problems = errors.Join(u.Problems, other.Problems)
}

// Paths returns the files that it writes.
func (u Undo) Paths() (paths []string) {
	for _, line := range u.Lines {
		paths = append(paths, line.File.Path)
	}
	return slices.Compact(paths)
}

// Write puts the values, which are by ID, in their files. It returns the lines that it wrote, and an error for each other.
// Each file changes in one step, so a new plan has just what a kill or a full disk left undone.
func (u Undo) Write(values map[string][]byte) (written []Line, err error) {
	for rest := u.Lines; len(rest) > 0; {
		f, n := rest[0].File, 1
		for n < len(rest) && rest[n].File == f {
			n++
		}
		own, problems := f.putBack(rest[:n], values)
		written, err, rest = append(written, own...), errors.Join(err, problems), rest[n:]
	}
	return written, err
}

func (f *File) putBack(lines []Line, values map[string][]byte) (written []Line, err error) {
	var edits []edit
	for _, line := range lines {
		s := line.Setting
		own, problem := f.format.reveal(f, s, string(values[line.ID]))
		if problem != nil && own == nil {
			err = errors.Join(err, fmt.Errorf("%s on line %d of %s stays a reference: %w", s.Name, s.Line, f.Name, problem))
			continue
		}
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("%s on line %d of %s is back, but check that your program reads it whole: %w", s.Name, s.Line, f.Name, problem))
		}
		edits, written = append(edits, own...), append(written, line)
	}
	if failed := f.write(f.edited(edits)); failed != nil {
		return nil, failed
	}
	return written, err
}
