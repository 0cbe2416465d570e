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

// PlanUndo plans to put values back in the named files, or with none, in those of dir's project. It does not touch the keychain.
// Join plans with Add, get their values with Reveal, and give those to Write. The secrets stay stored.
//
// A value goes to each reference. It also gets a new line in its own file, if it never had one there or that file is gone.
func (a *Admin) PlanUndo(ctx context.Context, dir string, names []string) (u importer.Undo, err error) {
	here, err := a.at(dir)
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
			if err != nil && bytes.HasPrefix(f.Bytes(), []byte(notShared)) {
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
			// A line that was deleted has turned its secret off, and one in another file has moved it.
			if isDue := entry.Unlisted || f.IsAbsent && !followed[entry.ID()]; !isDue {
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

// filesToUndo reads the named files, or else the project's with all that its secrets belong to. They need not exist.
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

// addLine plans to write a secret, unless there is a problem with its place or its value would not do for the variable.
func addLine(u *importer.Undo, f *importer.File, s *importer.Setting, entry secrets.Entry, problem error) {
	switch {
	case problem != nil:
	case entry.File != (s.Name == project.AWSVariable):
		problem = errors.New("it is stored as a file")
	case entry.From != "" && !strings.HasPrefix(entry.From, "op://"): // which import takes from a file as it stands
		problem = fmt.Errorf("its value comes from %s, and keygrant has none to write", entry.From)
	default:
		u.Lines = append(u.Lines, importer.Line{File: f, Setting: s, ID: entry.ID()})
		return
	}
	u.Skip(f, s, problem)
}
