package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"keygrant/broker/internal/plan"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
)

// A fileUse is the lines of one file that refer to a secret.
type fileUse struct {
	file     *importer.File
	settings []*importer.Setting
}

type foundUses struct {
	byID map[string][]fileUse
	// unread is set if some of a project's files could not be read.
	unread error
}

// usesOf finds the references in this project, and in every other project that may refer to one of the entries.
func (a *Admin) usesOf(here plan.Place, entries ...secrets.Entry) (found foundUses) {
	roots := set{here.Project.Root: true}
	for id := range here.Catalog.Projects() {
		isConcerned := slices.ContainsFunc(entries, func(e secrets.Entry) bool { return e.IsShared() || e.Owner.Project == id })
		if !isConcerned {
			continue
		}
		if p, ok := plan.Checkout(here.Catalog, id); ok {
			roots[p.Root] = true
		}
	}
	files := a.UsersFiles()
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		if project.Find(root).IsMarked() {
			own, err := a.ReadFiles(root, nil)
			if !errors.Is(err, importer.ErrNotAProject) {
				found.unread = errors.Join(found.unread, err)
			}
			files = append(files, own...)
			continue
		}
		// It may be any directory, and of any size.
		for _, path := range filesIn(root, project.IsEnvFile) {
			own, _ := a.ReadFiles(root, []string{path})
			files = append(files, own...)
		}
	}
	found.byID = map[string][]fileUse{}
	for _, f := range files {
		place, settings := placeOf(here.Catalog, f), map[string][]*importer.Setting{}
		for _, s := range f.References() {
			if entry, err := place.Follow(f.Path, s.Address); err == nil {
				settings[entry.ID()] = append(settings[entry.ID()], s)
			}
		}
		for id, own := range settings {
			found.byID[id] = append(found.byID[id], fileUse{f, own})
		}
	}
	return found
}

// referenceLocations returns FILE:LINE for each use, and each config that refers to the secret.
func referenceLocations(entry secrets.Entry, uses []fileUse, configs []string) (places []string) {
	for _, u := range uses {
		for _, s := range u.settings {
			places = append(places, fmt.Sprintf("%s:%d", u.file.Path, s.Line))
		}
	}
	for _, config := range configs {
		if importer.RefersTo(config, entry.Name) {
			places = append(places, config)
		}
	}
	return places
}

// checkoutsUsing returns the checkouts of the secrets' projects. For a shared secret, it returns those that refer to
// it.
func (a *Admin) checkoutsUsing(c *secrets.Catalog, entries []secrets.Entry) (roots []string) {
	owners := set{}
	for _, entry := range entries {
		owners[entry.Owner.Project] = true
	}
	for id := range owners {
		if p, ok := plan.Checkout(c, id); ok {
			roots = append(roots, p.Checkouts()...)
		}
	}
	if owners[""] {
		uses := a.usesOf(plan.At(c, "."), entries...).byID
		for _, entry := range entries {
			for _, u := range uses[entry.ID()] {
				if u.file.Project == nil {
					roots = append(roots, u.file.Path)
				} else {
					roots = append(roots, u.file.Project.Checkouts()...)
				}
			}
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// cached returns a function that calls find only once for each key.
func cached[K comparable, V any](find func(K) V) func(K) V {
	found := map[K]V{}
	return func(key K) V {
		if _, isKnown := found[key]; !isKnown {
			found[key] = find(key)
		}
		return found[key]
	}
}
