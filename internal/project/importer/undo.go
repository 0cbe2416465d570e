package importer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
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

// Paths returns the files that it writes, without links.
func (u Undo) Paths() (paths []string) {
	for _, f := range u.files() {
		paths = append(paths, f.target)
	}
	return paths
}

func (u Undo) files() (files Files) {
	seen := map[*File]bool{}
	for _, line := range u.Lines {
		if !seen[line.File] {
			seen[line.File], files = true, append(files, line.File)
		}
	}
	return files
}

// Skip notes why a secret stays out of a file.
func (u *Undo) Skip(f *File, s *Setting, why error) {
	u.Problems = errors.Join(u.Problems, f.skipped(s, why))
}

func (f *File) skipped(s *Setting, why error) error {
	if s.Address == "" {
		return fmt.Errorf("%s is not written to %s: %w", s.Name, f.Name, why)
	}
	return fmt.Errorf("%s on line %d of %s stays a reference: %w", s.Name, s.Line, f.Name, why)
}

// Vacancy returns where the value of a secret can go that no line of the file refers to.
// It returns nil if the file sets that variable, which then wins over the secret.
func (f *File) Vacancy(name string) (*Setting, error) {
	s := f.setting(name)
	switch {
	case s == nil || s.Commented && s.Address == "":
		s = &Setting{Entry: dotenv.Entry{Name: name}}
	case s.Value != "":
		return nil, nil
	case s.Quote == "":
		// The value goes before any blanks, which must part it from a comment.
		s.Start = len(strings.TrimRight(f.text[:s.Start], " \t"))
		s.End = s.Start
	}
	isWholeFile := f.format == awsFormat{} && f.IsAbsent && name == project.AWSVariable
	if f.format != (envFormat{}) && !isWholeFile {
		return s, errors.New("no line of it can take the value")
	}
	return s, nil
}

// Survey completes a plan for one project's files. It finds their loaders, and warns of those that git would take in.
func (u *Undo) Survey(ctx context.Context) {
	u.files().Examine(ctx, false)
	for _, f := range u.files() {
		if err := CheckIgnored(ctx, f.target); err != nil {
			u.Warnings = append(u.Warnings, fmt.Sprintf("a commit could publish the values in %s, as %v.", f.target, err))
		}
	}
}

// Write puts the values, which are by ID, in their files. It returns the lines that it wrote, and an error for each other.
// Each file changes in one step, so a new plan has just what a kill or a full disk left undone.
func (u Undo) Write(values map[string][]byte) (written []Line, err error) {
	byFile := map[*File][]Line{}
	for _, line := range u.Lines {
		byFile[line.File] = append(byFile[line.File], line)
	}
	for _, f := range u.files() {
		own, problems := f.putBack(byFile[f], values)
		written, err = append(written, own...), errors.Join(err, problems)
	}
	return written, err
}

func (f *File) putBack(lines []Line, values map[string][]byte) (written []Line, err error) {
	var edits []edit
	for _, line := range lines {
		own, problem := f.format.reveal(f, line.Setting, string(values[line.ID]))
		if problem != nil {
			err = errors.Join(err, f.skipped(line.Setting, problem))
			continue
		}
		edits, written = append(edits, own...), append(written, line)
	}
	if failed := f.write(f.edited(edits)); failed != nil {
		return nil, errors.Join(err, failed)
	}
	return written, err
}
