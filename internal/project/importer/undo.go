package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/sys/disk"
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
	// ID is the secret's ID in the store.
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
	for _, line := range u.Lines {
		if !slices.Contains(files, line.File) {
			files = append(files, line.File)
		}
	}
	return files
}

// Skip records why a secret is not written to a file.
func (u *Undo) Skip(f *File, s *Setting, why error) {
	u.Problems = errors.Join(u.Problems, f.skipped(s, why))
}

func (f *File) skipped(s *Setting, why error) error {
	if s.Address == "" {
		return fmt.Errorf("%s is not written to %s: %w", s.Name, f.Name, why)
	}
	return fmt.Errorf("%s on line %d of %s stays a reference: %w", s.Name, s.Line, f.Name, why)
}

// SlotFor returns the setting where a value can be written, for a secret that no line of the file refers to.
// It returns nil if the file sets that variable itself, because that value wins over the secret.
func (f *File) SlotFor(name string) (*Setting, error) {
	s := f.setting(name)
	switch {
	case s == nil || s.Commented && s.Address == "":
		s = &Setting{Entry: dotenv.Entry{Name: name}}
	case s.Value != "":
		return nil, nil
	case s.Quote == "":
		// The value goes before any blanks, which must separate it from a comment.
		s.Start = len(strings.TrimRight(f.text[:s.Start], " \t"))
		s.End = s.Start
	}
	isWholeFile := f.format == awsFormat{} && f.IsAbsent && name == project.AWSVariable
	if f.format != (envFormat{}) && !isWholeFile {
		return s, errors.New("no line of it can take the value")
	}
	return s, nil
}

// Examine completes the plan for one project's files. It finds their loaders, and warns about files that git could commit.
func (u *Undo) Examine(ctx context.Context) {
	u.files().Examine(ctx, false)
	for _, f := range u.files() {
		if err := CheckIgnored(ctx, f.target); err != nil {
			u.Warnings = append(u.Warnings, fmt.Sprintf("a commit could publish the values in %s, as %v.", f.target, err))
		}
	}
}

// Write puts the values, which are keyed by ID, in their files.
// It returns the lines that it wrote, and an error for each other line.
// Each file changes atomically, so after a kill or a full disk a new plan holds exactly the remaining work.
func (u Undo) Write(values map[string][]byte) (written []Line, err error) {
	for _, f := range u.files() {
		own, problems := f.restoreValues(u.Lines, values)
		written, err = append(written, own...), errors.Join(err, problems)
	}
	return written, err
}

func (f *File) restoreValues(lines []Line, values map[string][]byte) (written []Line, err error) {
	var edits []edit
	for _, line := range lines {
		if line.File != f {
			continue
		}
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

// Fill returns an env file's content with the reference of each variable in values replaced by its value, as undo would write it.
// It reads no file. If some lines fail, it returns an error and the content with the other lines filled in.
func Fill(path string, raw []byte, values map[string]string) (filled []byte, problems error) {
	text, err := disk.Text(raw)
	if err != nil {
		return raw, err
	}
	f := &File{Path: path, Name: path, raw: raw, text: text, eol: dotenv.LineEnd(text), format: envFormat{}}
	if err := f.checkEncoding(); err != nil {
		return raw, err
	}
	f.Settings = f.format.settings(f, noneStored)
	var edits []edit
	for _, s := range f.References() {
		if value, isGiven := values[s.Name]; isGiven {
			own, err := f.format.reveal(f, s, value)
			if err != nil {
				problems = errors.Join(problems, f.skipped(s, err))
			}
			edits = append(edits, own...)
		}
	}
	filled, err = disk.EncodedLike(raw, f.edited(edits))
	return filled, errors.Join(problems, err)
}
