// Package marks finds the stored secrets that a project's files give to production.
// An agent can edit those files, so they can add the production mark and never take it off.
package marks

import (
	"path/filepath"

	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
)

// isOpen reports whether a file may mark a secret: it has no mark, and no person has taken one off.
func isOpen(e secrets.Entry) bool { return !e.Production && !e.Cleared }

// InFile returns, by line, the IDs of the secrets that are due a mark because f refers to them.
func InFile(c *secrets.Catalog, f *importer.File) map[*importer.Setting]string {
	due := map[*importer.Setting]string{}
	place, signs := plan.At(c, filepath.Dir(f.Path)), importer.ReadProductionHints(f.Path)
	for _, s := range f.References() {
		if !signs.IsProduction(s.Name) {
			continue
		}
		if entry, err := place.Follow(f.Path, s.Address); err == nil && isOpen(entry) {
			due[s] = entry.ID()
		}
	}
	return due
}

// InProject returns the IDs of the secrets that are due a mark in a project. With an error, there may be more.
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
	signs := map[string]importer.ProductionHints{}
	for entry := range c.All() {
		if p.ID == "" || entry.Owner.Project != p.ID || !isOpen(entry) {
			continue
		}
		file := entry.Owner.File
		if _, isRead := signs[file]; !isRead {
			signs[file] = importer.ReadProductionHints(filepath.Join(p.Root, file))
		}
		if signs[file].IsProduction(entry.Name) {
			ids = append(ids, entry.ID())
		}
	}
	return ids, err
}

// ForUpgrade returns the IDs of the secrets that are due a mark in all known projects, if c predates the mark.
// A project that is unknown or cannot be read now is read before a pass is offered in it.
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

// Records returns what the audit log says of secrets that have gained the mark.
func Records(gained []secrets.Entry) (records []audit.Record) {
	for _, entry := range gained {
		records = append(records, audit.Record{Event: audit.Set, Secrets: []string{entry.Label()}, Detail: "marked as production"})
	}
	return records
}

// Revoked returns the IDs of the secrets whose grants and passes end, as they have gained the mark that they lacked in before.
// An upgrade revokes none, which would stop wrapped servers: no pass predates it, and no grant outlives a secret's version.
func Revoked(before *secrets.Catalog, gained []secrets.Entry) (ids []string) {
	if !before.HasMarks() {
		return nil
	}
	for _, entry := range gained {
		ids = append(ids, entry.ID())
	}
	return ids
}
