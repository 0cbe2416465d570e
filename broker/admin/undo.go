package admin

import (
	"context"
	"errors"
	"fmt"

	"keygrant/internal/project"
	"keygrant/internal/project/importer"
)

// PlanUndo plans to put values back in the named files, or with none, in those of dir's project. It does not touch the keychain.
// Join plans with Add, get their values with Reveal, and give those to Write. The secrets stay stored.
func (a *Admin) PlanUndo(_ context.Context, dir string, names []string) (u importer.Undo, err error) {
	c, err := a.store.Catalog()
	if err != nil {
		return u, err
	}
	files, unread := a.ReadFiles(dir, names)
	if files == nil {
		return u, unread
	}
	u.Problems = unread
	for _, f := range files {
		place := placeOf(c, f)
		for _, s := range f.References() {
			entry, err := place.Follow(f.Path, s.Address)
			if err == nil && entry.File != (s.Name == project.AWSVariable) {
				err = errors.New("it is stored as a file")
			}
			if err != nil {
				u.Problems = errors.Join(u.Problems, fmt.Errorf("%s on line %d of %s stays a reference: %w", s.Name, s.Line, f.Name, err))
				continue
			}
			u.Lines = append(u.Lines, importer.Line{File: f, Setting: s, ID: entry.ID()})
		}
	}
	return u, nil
}
