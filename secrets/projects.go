package secrets

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/secrets/varname"
)

// A Project owns secrets. It is kept for as long as it has any, stored or kept.
type ProjectRecord struct {
	// Name is what people see. No two projects of a home have the same.
	Name string `json:"name"`
	// Root is where it was when one of its secrets was last stored.
	Root string `json:"root"`
	// Origin is a hash of where it was cloned from.
	Origin string `json:"origin,omitempty"`
	// Inode tells its directory from a copy. It is empty if the project came from a backup or an older store.
	Inode string `json:"inode,omitempty"`
}

// Projects returns the projects by ID. It must not be changed.
func (c *Catalog) Projects() map[string]ProjectRecord { return c.doc.Projects }

// PutProject notes where a project is, before its secrets are Put. A new one is
// named after its directory, with as many of the parents as tell it from the others.
func (d *Draft) PutProject(id string, p ProjectRecord) {
	known, isKnown := d.doc.Projects[id]
	if p.Name = known.Name; !isKnown {
		p.Name = nameFor(p.Root, d.doc.Projects)
	}
	d.doc.Projects[id] = p
}

// CopyProject gives another project a copy of each secret of one, with its restrictions, marks and history.
// It leaves out a value that no longer opens.
func (d *Draft) CopyProject(ctx context.Context, from, to string) error {
	if err := d.load(ctx, func(e Entry) bool { return e.Owner.Project == from }); err != nil {
		return err
	}
	for id, history := range d.before.doc.History {
		if owner, name := varname.ParseID(id); owner.Project == from {
			owner.Project = to
			d.doc.History[owner.ID(name)] = history // resealHistory gives it values of its own
		}
	}
	for _, entry := range d.before.OwnedBy(from) {
		value := d.values[entry.ID()]
		if value == nil {
			continue
		}
		entry.Owner.Project, entry.ProjectName = to, d.doc.Projects[to].Name
		if err := d.Keep(entry, value); err != nil {
			return err
		}
	}
	return nil
}

// OwnedBy returns a project's secrets, in order.
func (c *Catalog) OwnedBy(project string) []Entry {
	return slices.DeleteFunc(c.Entries(), func(e Entry) bool { return e.Owner.Project != project })
}

// NameFor returns the name that a new project in root would get.
func (c *Catalog) NameFor(root string) string { return nameFor(root, c.doc.Projects) }

func nameFor(root string, projects map[string]ProjectRecord) string {
	others := slices.Collect(maps.Values(projects))
	dirs := strings.Split(filepath.ToSlash(strings.TrimPrefix(root, filepath.VolumeName(root))), "/")
	for from := len(dirs) - 1; ; from-- {
		name := strings.Join(dirs[max(from, 0):], "/") + strings.Repeat("'", max(-from, 0))
		if !slices.ContainsFunc(others, func(other ProjectRecord) bool { return other.Name == name }) {
			return name
		}
	}
}

func (c *contents) dropUnusedProjects() {
	used := map[string]bool{}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(c.Secrets)), maps.Keys(c.History)) {
		owner, _ := varname.ParseID(id)
		used[owner.Project] = true
	}
	maps.DeleteFunc(c.Projects, func(id string, _ ProjectRecord) bool { return !used[id] })
}

// ID is the secret's key in the store. For a shared secret it is the name.
func (e Entry) ID() string { return e.Owner.ID(e.Name) }

// IsShared reports whether the secret belongs to no project.
func (e Entry) IsShared() bool { return e.Owner.Project == "" }

// Identity is the same for two secrets only if a command could not tell them apart.
func (e Entry) Identity() string {
	if e.ValueGroup == "" {
		return e.ID()
	}
	return fmt.Sprint(e.ValueGroup, e.File, e.Hosts, e.Query, e.Body, e.Allow, e.ReadOnly)
}

// Env returns the secret's environment, or "" if it serves all of them.
func (e Entry) Env() string {
	env, _ := varname.Layer(e.Owner.File)
	return env
}

// Whose says which project, package and environment a secret belongs to, as in
// "shop/web, production". It is "" for a shared one.
func (e Entry) OwnerLabel() string {
	if e.IsShared() {
		return ""
	}
	words := []string{path.Join(e.ProjectName, path.Dir(e.Owner.File))}
	env, local := varname.Layer(e.Owner.File)
	if env != "" {
		words = append(words, env)
	}
	if local {
		words = append(words, "local")
	}
	return strings.Join(words, ", ")
}

// Label names a secret for a person, as in "API_KEY (shop, production)".
func (e Entry) Label() string {
	if e.IsShared() {
		return e.Name
	}
	return e.Name + " (" + e.OwnerLabel() + ")"
}
