package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/marks"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// BeforeImport offers to attach stored secrets to the directories of the named files, or with none, to dir.
// A new clone that brings its own values needs none.
func (a *Admin) BeforeImport(ctx context.Context, dir string, names []string) error {
	dirs := mapped(names, func(name string) string { return filepath.Dir(shell.Abs(dir, name)) })
	if names == nil {
		dirs = []string{dir}
	}
	for _, each := range dirs {
		place, err := a.at(each)
		if err != nil || place.AttachHint() == "" {
			continue // reading the files reports it
		}
		files, _ := a.ReadFiles(dir, names)
		if kin := place.RelatedProject(); kin.IsInPlace() || files.CountSecrets() == 0 || slices.ContainsFunc(files, lacksSecret) {
			if err := a.Attach(ctx, place, approval.Caller{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func lacksSecret(f *importer.File) bool {
	return slices.ContainsFunc(f.References(), func(s *importer.Setting) bool { return s.Stored == "" })
}

// beforeChange makes the project of where.Dir its own, if one of the addresses means a secret of that project.
// An address that names a project means that one, wherever it is given. It returns where.Dir as it then stands.
func (a *Admin) beforeChange(ctx context.Context, where Where, caller approval.Caller, addresses ...string) (plan.Place, error) {
	place, err := a.at(where.Dir)
	if err != nil {
		return place, err
	}
	kin := place.RelatedProject()
	if kin == nil {
		return place, nil
	}
	settled := place
	settled.Project.ID = kin.ID
	for _, address := range addresses {
		if s, err := locate(settled, address, where); err == nil && s.Project != nil && !strings.Contains(address, ":") {
			if err := a.Attach(ctx, place, caller); err != nil {
				return place, err
			}
			return a.at(where.Dir)
		}
	}
	return place, nil
}

// beforeStoring is for a project that is about to get secrets from files. It updates p's ID.
func (a *Admin) beforeStoring(ctx context.Context, p *project.Project) error {
	place, err := a.at(p.Root)
	if err != nil {
		return err
	}
	kin := place.RelatedProject()
	if kin == nil || !kin.IsMarked && !kin.IsInPlace() {
		p.ID = cmp.Or(place.Project.ID, p.ID)
		return nil
	}
	if err := a.Attach(ctx, place, approval.Caller{}); err != nil {
		return err
	}
	place, err = a.at(p.Root)
	p.ID = place.Project.ID
	return err
}

// Attach gives a directory the secrets of its Kin, after an approval. A copy can change nothing without that.
// Any other directory goes on as a new project after a Deny, and this process does not ask about it again.
func (a *Admin) Attach(ctx context.Context, place plan.Place, caller approval.Caller) error {
	kin := place.RelatedProject()
	if kin == nil {
		return nil
	}
	offer := kin.ID + kin.Here.Root
	if _, isDeclined := a.declined.Load(offer); isDeclined {
		return nil
	}
	_, err := a.Apply(ctx, attachment{kin: *kin, id: project.NewID(), caller: caller})
	if errors.Is(err, approval.ErrDenied) && !kin.IsMarked {
		a.declined.Store(offer, true)
		if !a.gate.Server { // an agent's request ends at a Deny
			return nil
		}
	}
	if err != nil {
		return err
	}
	if place, err = a.at(kin.Here.Root); err != nil {
		return err
	}
	return place.Project.EnsureID()
}

// An attachment is the Change that gives a directory its Kin's secrets: the project itself if the directory
// may be the same, and otherwise copies of them, in a new project with that id.
type attachment struct {
	kin    plan.RelatedProject
	id     string
	caller approval.Caller
}

func (t attachment) prepare(ctx context.Context, a *Admin, _ *Result) (change, error) {
	ch := change{title: "attach " + t.kin.Name + " to " + t.kin.Here.Main, caller: t.caller}
	ch.plan = func(c *secrets.Catalog) (e edit, err error) {
		now := plan.At(c, t.kin.Here.Root).RelatedProject()
		if now == nil {
			return e, nil // another process was first
		}
		if *now != t.kin {
			return e, fmt.Errorf("the project %s changed meanwhile: try again", t.kin.Name)
		}
		if t.kin.IsSame {
			return t.attach(c), nil
		}
		return t.split(ctx, c, a.gate.Home)
	}
	return ch, t.caller.Check()
}

func (t attachment) attach(c *secrets.Catalog) (e edit) {
	e.Question = "Attach the secrets of " + t.kin.Name + " to this directory?"
	t.describe(&e, c, "attached to "+t.kin.Here.Main)
	if !t.kin.IsInPlace() || t.kin.Inode == "" {
		e.Warnings = []string{"If " + t.kin.Name + " has only been moved, choose Deny: this directory would take its place."}
	}
	e.other = func(d *secrets.Draft) error {
		here := t.kin.Here
		here.ID = t.kin.ID
		d.PutProject(here.ID, recordOf(here))
		return here.EnsureID()
	}
	return e
}

func (t attachment) split(ctx context.Context, c *secrets.Catalog, home string) (e edit, err error) {
	name := c.NameFor(t.kin.Here.Main)
	e.Question = "Make this directory a project of its own, with copies of the secrets of " + t.kin.Name + "?"
	t.describe(&e, c, "copied to the new project "+name)
	e.AddFact("New project", name)
	what := "This directory is not the project " + t.kin.Name
	if t.kin.Root == t.kin.Here.Main {
		what = "This directory has taken the place of " + t.kin.Name + ", which may have been moved"
	}
	e.Warnings = []string{
		what + ". Its commands will get these values with no warning of that, " +
			"and the config of " + t.kin.Name + " will not apply to them.",
	}
	copyOf := func(entry secrets.Entry) string {
		entry.Owner.Project = t.id
		return entry.ID()
	}
	// The copy's files may have been edited, so the original's say what is for production.
	if original, ok := plan.Checkout(c, t.kin.ID); ok {
		if e.marks, err = marks.InProject(c, original); err != nil {
			return e, fmt.Errorf("cannot tell which secrets of %s are for production: %w", t.kin.Name, err)
		}
	}
	for _, entry := range c.OwnedBy(t.kin.ID) {
		if slices.Contains(e.marks, entry.ID()) {
			e.marks = append(e.marks, copyOf(entry))
		}
	}
	e.other = func(d *secrets.Draft) error {
		for _, entry := range guessed.Among(home, c.OwnedBy(t.kin.ID)) {
			if err := guessed.Note(home, copyOf(entry)); err != nil {
				return err
			}
		}
		d.PutProject(t.id, recordOf(t.kin.Here))
		if err := d.CopyProject(ctx, t.kin.ID, t.id); err != nil {
			return err
		}
		return t.kin.Here.AssignNewID(t.id)
	}
	return e, nil
}

func (t attachment) describe(e *edit, c *secrets.Catalog, detail string) {
	e.attaches = c.OwnedBy(t.kin.ID)
	e.AddFact("Directory", t.kin.Here.Main)
	e.AddFact("Stored from", t.kin.Root)
	e.AddList("Secrets", mapped(e.attaches, labelOf))
	e.addLog(audit.Set, detail, mapped(e.attaches, secrets.Entry.Label)...)
}

func recordOf(p project.Project) secrets.ProjectRecord {
	return secrets.ProjectRecord{Root: p.Main, Origin: p.Origin(), Inode: p.Inode()}
}

// AttachHint says that stored secrets can be attached to dir, or returns "".
func (a *Admin) AttachHint(dir string) string {
	if _, err := disk.RealDir(cmp.Or(dir, ".")); err != nil {
		return ""
	}
	place, _ := a.at(dir)
	return place.AttachHint()
}

// GoneFiles returns the env files of dir's project that have been deleted while their secrets are stored.
func (a *Admin) DeletedFiles(dir string, names []string) ([]importer.DeletedFile, error) {
	place, err := a.at(dir)
	if err != nil {
		return nil, err
	}
	gone := importer.FindDeleted(place.Project, place.Stored(), func() importer.Files {
		files, _ := a.ReadFiles(dir, nil) // the import itself reports what cannot be read
		return files
	})
	here := filepath.Join(place.Project.Root, place.Dir)
	return slices.DeleteFunc(gone, func(g importer.DeletedFile) bool {
		return names != nil && !slices.ContainsFunc(names, func(name string) bool { return shell.Abs(here, name) == g.Path })
	}), nil
}
