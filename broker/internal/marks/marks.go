// Package marks finds the stored secrets that a project's production files refer to. An agent can edit those files, so
// they can only add the production mark, and never remove it.
package marks

import (
	"path/filepath"

	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
)

// canMark reports whether a file may mark a secret: it has no mark, and no person has removed its mark.
func canMark(e secrets.Entry) bool { return !e.Production && !e.Cleared }

// InFile returns, by line, the IDs of the secrets that need the mark because f refers to them.
func InFile(c *secrets.Catalog, f *importer.File) map[*importer.Setting]string {
	due := map[*importer.Setting]string{}
	place, hints := plan.At(c, filepath.Dir(f.Path)), importer.ReadProductionHints(f.Path)
	for _, s := range f.References() {
		if !hints.IsProduction(s.Name) {
			continue
		}
		if entry, err := place.Follow(f.Path, s.Address); err == nil && canMark(entry) {
			due[s] = entry.ID()
		}
	}
	return due
}

// InProject returns the IDs of the secrets that need the mark in a project. If it returns an error, the list may be incomplete.
func InProject(c *secrets.Catalog, p project.Project) (ids []string, err error) {
	if !p.IsMarked() {
		return nil, nil
	}
	files, err := importer.Read(p.Root, nil, func(*importer.File, string) string { return "" })
	for _, f := range files {
		for _, id := range InFile(c, f) {
			ids = append(ids, id)
		}
	}
	// A secret is part of its file even if no line refers to it.
	hints := map[string]importer.ProductionHints{}
	for entry := range c.All() {
		if p.ID == "" || entry.Owner.Project != p.ID || !canMark(entry) {
			continue
		}
		file := entry.Owner.File
		if _, isRead := hints[file]; !isRead {
			hints[file] = importer.ReadProductionHints(filepath.Join(p.Root, file))
		}
		if hints[file].IsProduction(entry.Name) {
			ids = append(ids, entry.ID())
		}
	}
	return ids, err
}

// ForUpgrade returns the IDs of the secrets that need the mark in all known projects, if the store is older than the mark.
// It may skip a project that it cannot read, because each project is read again before a pass is offered.
func ForUpgrade(c *secrets.Catalog) (ids []string) {
	if c.HasMarks() {
		return nil
	}
	for id := range c.Projects() {
		if p, ok := plan.Checkout(c, id); ok {
			due, _ := InProject(c, p)
			ids = append(ids, due...)
		}
	}
	return ids
}

// Records returns the audit records for secrets that have gained the mark.
func Records(gained []secrets.Entry) (records []audit.Record) {
	for _, entry := range gained {
		records = append(records, audit.Record{Event: audit.Set, Secrets: []string{entry.Label()}, Detail: "marked as production"})
	}
	return records
}

// Revoked returns the IDs of the secrets whose grants and passes must end because they gained the mark. An upgrade revokes
// nothing. That would stop wrapped servers, and it is not needed: there is no pass before an upgrade, and a grant ends
// when its secret's version changes.
func Revoked(before *secrets.Catalog, gained []secrets.Entry) (ids []string) {
	if !before.HasMarks() {
		return nil
	}
	for _, entry := range gained {
		ids = append(ids, entry.ID())
	}
	return ids
}
