package admin

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// displaced returns the stored secrets that the new secret s, listed as entry, may be used in place of. Commands would
// get another value under the same name, so this counts as replacing them.
func (s Secret) displaced(c *secrets.Catalog, entry secrets.Entry) (others []secrets.Entry) {
	if _, isStored := c.Entry(entry.ID()); isStored {
		return nil
	}
	for _, old := range c.Named(entry.Name) {
		if mayDisplace(entry, old) {
			others = append(others, old)
		}
	}
	for _, id := range s.overrides {
		if old, isStored := c.Entry(id); isStored && !slices.Contains(mapped(others, secrets.Entry.ID), id) {
			others = append(others, old)
		}
	}
	return slices.DeleteFunc(others, func(old secrets.Entry) bool { return old.ID() == s.renames })
}

func mayDisplace(entry, old secrets.Entry) bool {
	switch {
	case old.IsShared():
		return true
	case old.Owner.Project != entry.Owner.Project, haveSeparateEnvs(entry, old):
		return false
	}
	return old.IsProduction() || !areSiblings(old, entry)
}

// haveSeparateEnvs reports whether a new secret is in old's package, but for a different environment. If old is for all
// environments, that is true only if the new secret has its own line in its file.
func haveSeparateEnvs(entry, old secrets.Entry) bool {
	if path.Dir(old.Owner.File) != path.Dir(entry.Owner.File) || entry.Env() == "" || entry.Env() == old.Env() {
		return false
	}
	return old.Env() != "" || !entry.Unlisted
}

// areSiblings reports whether two secrets are of packages that do not read each other's files.
func areSiblings(a, b secrets.Entry) bool {
	isUnder := func(inner, outer secrets.Entry) bool {
		dir := path.Dir(outer.Owner.File)
		return dir == "." || strings.HasPrefix(inner.Owner.File, dir+"/")
	}
	return !isUnder(a, b) && !isUnder(b, a)
}

// sameNamed returns the stored secrets that have the same name as s, if s is new and shared.
func (s Secret) sameNamed(c *secrets.Catalog) []secrets.Entry {
	if _, isStored := c.Entry(s.id()); isStored || s.Project != nil {
		return nil
	}
	return c.Named(s.Name)
}

// overriddenIDs returns the IDs of the secrets that lines of env files would stop giving once s is stored. Comparing
// names is not enough: a line can give a secret to any variable, and a bare reference prefers the shared secret. usesIn
// finds the references in the project at root, or with "" in every project that a shared secret affects.
func (s Secret) overriddenIDs(c *secrets.Catalog, usesIn func(root string) foundUses) (ids []string) {
	_, isStored := c.Entry(s.id())
	sameNamed := s.sameNamed(c)
	if isStored || !s.Unlisted && sameNamed == nil {
		return nil
	}
	if s.Project != nil && s.root(c) == "" {
		return nil // its project is new to this home, so no line there refers to a stored secret
	}
	found := usesIn(s.root(c))
	if found.unread != nil { // a file that could not be read may refer to any of them
		ids = mapped(sameNamed, secrets.Entry.ID)
	}
	for id, uses := range found.byID {
		for _, u := range uses {
			for _, line := range u.settings {
				// mayDisplace handles a secret of the same name.
				isAlias := u.file.Project != nil && line.Name == s.Name && varname.Base(id) != s.Name
				isBare := s.Project == nil && line.Address == s.Name
				if isBare || isAlias && s.Unlisted {
					ids = append(ids, id)
				}
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// displaceWarning returns the warning that a new secret displaces others, or nil if there are none.
func displaceWarning(others []secrets.Entry) []string {
	if len(others) == 0 {
		return nil
	}
	var labels []string
	for _, old := range others {
		label := labelOf(old)
		if old.IsShared() {
			label = "the shared " + label
		}
		labels = append(labels, label)
	}
	return []string{"Commands may get the new secret in place of " + strings.Join(labels, " or ") + "."}
}

// scanFiles reads the projects' env files, and sets overrides and needsMark in each secret that has not been scanned.
// It reads each project once.
func (a *Admin) scanFiles(here plan.Place, list []Secret) {
	var sameNamed []secrets.Entry
	for _, s := range list {
		sameNamed = append(sameNamed, s.sameNamed(here.Catalog)...)
	}
	usesIn := cached(func(root string) foundUses {
		if root == "" {
			return a.usesOf(here, sameNamed...)
		}
		return a.usesOf(plan.At(here.Catalog, root))
	})
	signsOf := cached(importer.ReadProductionHints)
	for i := range list {
		s := &list[i]
		if s.isScanned {
			continue
		}
		s.isScanned, s.overrides = true, s.overriddenIDs(here.Catalog, usesIn)
		if root := s.root(here.Catalog); root != "" {
			s.needsMark = s.needsMark || signsOf(filepath.Join(root, s.EnvFile)).IsProduction(s.Name)
		}
	}
}

// withScan is scanFiles for one secret.
func (a *Admin) withScan(here plan.Place, s Secret) Secret {
	list := []Secret{s}
	a.scanFiles(here, list)
	return list[0]
}
