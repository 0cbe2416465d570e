package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
)

// PlanUndo plans to put values back in the named files, or in all files of dir's project if none is named. It does not
// touch the keychain. Join plans with Add, get their values with Reveal, and pass those to Write. The secrets stay
// stored.
//
// Each reference is replaced by its value. A secret also gets a new line in its own file, if it never had a line there
// or the file was deleted.
func (a *Admin) PlanUndo(ctx context.Context, dir string, names []string) (u importer.Undo, err error) {
	here, err := a.placeAt(dir)
	if err != nil {
		return u, err
	}
	files, unread := a.filesToUndo(here, dir, names)
	if files == nil {
		return u, unread
	}
	u.Problems = unread
	followed, owned := map[string]bool{}, map[*importer.File][]secrets.Entry{}
	byOwner := entriesByOwner(here.Catalog)
	for _, f := range files {
		place := placeOf(here.Catalog, f)
		for _, s := range f.References() {
			entry, err := place.Follow(f.Path, s.Address)
			if err != nil && bytes.HasPrefix(f.Bytes(), []byte(notSharedHeader)) {
				continue // this home never had the value, so nothing is lost
			}
			followed[entry.ID()] = true
			addLine(&u, f, s, entry, err)
		}
		for file, entries := range byOwner[place.Project.ID] {
			if f.Is(filepath.Join(place.Project.Root, file)) {
				owned[f] = append(owned[f], entries...)
			}
		}
	}
	for _, f := range files {
		if f.IsAbsent && owned[f] == nil {
			u.Problems = errors.Join(u.Problems, fmt.Errorf("%s does not exist, and no secret is stored for it", f.Name))
		}
		for _, entry := range owned[f] {
			// Add no line if the person deleted it to turn the secret off, or moved it to another file.
			if needsLine := entry.Unlisted || f.IsAbsent && !followed[entry.ID()]; !needsLine {
				continue
			}
			if s, err := f.SlotFor(entry.Name); s != nil {
				addLine(&u, f, s, entry, err)
			}
		}
	}
	u.Examine(ctx)
	return u, nil
}

// filesToUndo reads the named files. With no names, it reads the project's files and every file that its secrets belong
// to. The files need not exist.
func (a *Admin) filesToUndo(here plan.Place, dir string, names []string) (files importer.Files, unread error) {
	if len(names) == 0 {
		files, unread = a.ReadFiles(dir, nil)
		for file := range entriesByOwner(here.Catalog)[here.Project.ID] {
			path := filepath.Join(here.Project.Root, file)
			_, absent := os.Lstat(path)
			if _, err := os.Lstat(filepath.Join(here.Project.Main, file)); absent != nil && err == nil {
				unread = errors.Join(unread, fmt.Errorf("this worktree uses the %s of %s: run it there too", file, here.Project.Main))
				continue
			}
			names = append(names, path)
		}
		slices.Sort(names)
	}
	for _, name := range names {
		unread = errors.Join(unread, files.Include(dir, name))
	}
	return files, unread
}

// entriesByOwner returns the projects' secrets, in order, by project and file.
func entriesByOwner(c *secrets.Catalog) map[string]map[string][]secrets.Entry {
	byOwner := map[string]map[string][]secrets.Entry{}
	for _, entry := range c.Entries() {
		id, file := entry.Owner.Project, entry.Owner.File
		if id == "" || !filepath.IsLocal(file) {
			continue
		}
		if byOwner[id] == nil {
			byOwner[id] = map[string][]secrets.Entry{}
		}
		byOwner[id][file] = append(byOwner[id][file], entry)
	}
	return byOwner
}

// addLine plans to write a secret to a line. It records a skipped line instead if problem is set, or if the value
// cannot go in that variable.
func addLine(u *importer.Undo, f *importer.File, s *importer.Setting, entry secrets.Entry, problem error) {
	switch {
	case problem != nil:
	case entry.File != (s.Name == project.AWSVariable):
		problem = errors.New("it is stored as a file")
	case entry.From != "" && !strings.HasPrefix(entry.From, "op://"): // import stores an op:// reference as it is
		problem = fmt.Errorf("its value comes from %s, and keygrant has none to write", entry.From)
	default:
		u.Lines = append(u.Lines, importer.Line{File: f, Setting: s, ID: entry.ID()})
		return
	}
	u.Skip(f, s, problem)
}
