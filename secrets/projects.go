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

// A ProjectRecord is what the store knows of a project. It is kept while the project has a secret or an earlier value.
type ProjectRecord struct {
	// Name is what people see. No two projects of a home have the same.
	Name string `json:"name"`
	// Root is the project's directory when one of its secrets was last stored.
	Root string `json:"root"`
	// Origin is a hash of where it was cloned from.
	Origin string `json:"origin,omitempty"`
	// Inode identifies that directory, so that a copy can be detected. It is empty if the project came from a backup or
	// an older store.
	Inode string `json:"inode,omitempty"`
}

// Projects returns the projects by ID. The caller must not change the map.
func (c *Catalog) Projects() map[string]ProjectRecord { return c.doc.Projects }

// PutProject records where a project is. Call it before Put for the project's secrets. A new project is named after its
// directory, with as many parent directories as make the name unique.
func (d *Draft) PutProject(id string, p ProjectRecord) {
	known, isKnown := d.doc.Projects[id]
	if p.Name = known.Name; !isKnown {
		p.Name = nameFor(p.Root, d.doc.Projects)
	}
	d.doc.Projects[id] = p
}

// CopyProject copies each secret of the project from to the project to, with its restrictions, mark and history. It
// skips a value that is gone or damaged.
func (d *Draft) CopyProject(ctx context.Context, from, to string) error {
	if err := d.load(ctx, func(e Entry) bool { return e.Owner.Project == from }); err != nil {
		return err
	}
	for id, history := range d.before.doc.History {
		if owner, name := varname.ParseID(id); owner.Project == from {
			owner.Project = to
			d.doc.History[owner.ID(name)] = history // reencryptHistory gives the copy its own items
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

// Identity returns a text that is equal for two secrets only if a command could not tell them apart.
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

// OwnerLabel returns the secret's project, package and environment, as in "shop/web, production". It returns "" for a
// shared secret.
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
