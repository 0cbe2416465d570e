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

// displaced returns the stored secrets whose place s, listed as entry, may take if it is new.
// Commands would get another value under the same name, so that counts as replacing them.
func (s Secret) displaced(c *secrets.Catalog, entry secrets.Entry) (others []secrets.Entry) {
	if _, isStored := c.Entry(entry.ID()); isStored {
		return nil
	}
	for _, old := range c.Named(entry.Name) {
		if mayTakePlaceOf(entry, old) {
			others = append(others, old)
		}
	}
	for _, id := range s.takesOver {
		if old, isStored := c.Entry(id); isStored && !slices.Contains(mapped(others, secrets.Entry.ID), id) {
			others = append(others, old)
		}
	}
	return slices.DeleteFunc(others, func(old secrets.Entry) bool { return old.ID() == s.renames })
}

func mayTakePlaceOf(entry, old secrets.Entry) bool {
	switch {
	case old.IsShared():
		return true
	case old.Owner.Project != entry.Owner.Project, areApart(entry, old):
		return false
	}
	return old.IsProduction() || !areSiblings(old, entry)
}

// areApart reports whether a new secret is for an environment of old's package that is not old's.
// If old is for all environments, a line in the new one's file settles that it wins there.
func areApart(entry, old secrets.Entry) bool {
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

// namesakes returns the stored secrets that have the name of s, if that is new and shared.
func (s Secret) namesakes(c *secrets.Catalog) []secrets.Entry {
	if _, isStored := c.Entry(s.id()); isStored || s.Project != nil {
		return nil
	}
	return c.Named(s.Name)
}

// takenOver returns the IDs of the secrets that lines of env files would no longer give, once s is stored.
// Their names do not show that: a line can give a secret to any variable, and a bare reference prefers the shared one.
// usesIn finds the references in the project at root, or with "" in all those that a shared secret concerns.
func (s Secret) takenOver(c *secrets.Catalog, usesIn func(root string) foundUses) (ids []string) {
	_, isStored := c.Entry(s.id())
	namesakes := s.namesakes(c)
	if isStored || !s.Unlisted && namesakes == nil {
		return nil
	}
	if s.Project != nil && s.root(c) == "" {
		return nil // its project is new to this home, so nothing there gives a secret yet
	}
	found := usesIn(s.root(c))
	if found.unread != nil { // a file that could not be read may refer to any of them
		ids = mapped(namesakes, secrets.Entry.ID)
	}
	for id, uses := range found.byID {
		for _, u := range uses {
			for _, line := range u.settings {
				// A namesake is judged by its file instead.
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

// displacing words the warning for those secrets, if there are any.
func displacing(others []secrets.Entry) []string {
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

// survey notes in each secret what the projects' files say of it, unless that is known already. It reads each project once.
func (a *Admin) survey(here plan.Place, list []Secret) {
	var namesakes []secrets.Entry
	for _, s := range list {
		namesakes = append(namesakes, s.namesakes(here.Catalog)...)
	}
	usesIn := cached(func(root string) foundUses {
		if root == "" {
			return a.usesOf(here, namesakes...)
		}
		return a.usesOf(plan.At(here.Catalog, root))
	})
	signsOf := cached(importer.ReadProductionHints)
	for i := range list {
		s := &list[i]
		if s.isSurveyed {
			continue
		}
		s.isSurveyed, s.takesOver = true, s.takenOver(here.Catalog, usesIn)
		if root := s.root(here.Catalog); root != "" {
			s.isDueMark = s.isDueMark || signsOf(filepath.Join(root, s.EnvFile)).IsProduction(s.Name)
		}
	}
}

// surveyed is survey for one secret that is named from a place of its own.
func (a *Admin) surveyed(here plan.Place, s Secret) Secret {
	list := []Secret{s}
	a.survey(here, list)
	return list[0]
}
