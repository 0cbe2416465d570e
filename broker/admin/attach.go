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

// BeforeImport offers to attach stored secrets to the directories of the named files, or to dir if no file is named. It
// makes no offer for a new clone whose files have their own values.
func (a *Admin) BeforeImport(ctx context.Context, dir string, names []string) error {
	dirs := mapped(names, func(name string) string { return filepath.Dir(shell.Abs(dir, name)) })
	if names == nil {
		dirs = []string{dir}
	}
	for _, each := range dirs {
		place, err := a.placeAt(each)
		if err != nil || place.AttachHint() == "" {
			continue // reading the files reports it
		}
		files, _ := a.ReadFiles(dir, names)
		if related := place.RelatedProject(); related.IsInPlace() || files.CountSecrets() == 0 || slices.ContainsFunc(files, lacksSecret) {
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

// attachIfAddressed calls Attach for where.Dir, if an address means a secret of the stored project that the directory
// resembles. It ignores addresses that name a project. It returns the place of where.Dir afterwards.
func (a *Admin) attachIfAddressed(ctx context.Context, where Where, caller approval.Caller, addresses ...string) (plan.Place, error) {
	place, err := a.placeAt(where.Dir)
	if err != nil {
		return place, err
	}
	related := place.RelatedProject()
	if related == nil {
		return place, nil
	}
	settled := place
	settled.Project.ID = related.ID
	for _, address := range addresses {
		if s, err := locate(settled, address, where); err == nil && s.Project != nil && !strings.Contains(address, ":") {
			if err := a.Attach(ctx, place, caller); err != nil {
				return place, err
			}
			return a.placeAt(where.Dir)
		}
	}
	return place, nil
}

// attachBeforeStoring calls Attach, if needed, for a project that is about to get secrets from files. It updates p.ID.
func (a *Admin) attachBeforeStoring(ctx context.Context, p *project.Project) error {
	place, err := a.placeAt(p.Root)
	if err != nil {
		return err
	}
	related := place.RelatedProject()
	if related == nil || !related.IsMarked && !related.IsInPlace() {
		p.ID = cmp.Or(place.Project.ID, p.ID)
		return nil
	}
	if err := a.Attach(ctx, place, approval.Caller{}); err != nil {
		return err
	}
	place, err = a.placeAt(p.Root)
	p.ID = place.Project.ID
	return err
}

// Attach gives a directory the secrets of the stored project that it resembles, after an approval. For a copy of that
// project, Deny is an error. Any other directory continues as a new project, and this process does not ask about it
// again.
func (a *Admin) Attach(ctx context.Context, place plan.Place, caller approval.Caller) error {
	related := place.RelatedProject()
	if related == nil {
		return nil
	}
	offer := related.ID + related.Here.Root
	if _, isDeclined := a.declined.Load(offer); isDeclined {
		return nil
	}
	_, err := a.Apply(ctx, attachment{related: *related, id: project.NewID(), caller: caller})
	if errors.Is(err, approval.ErrDenied) && !related.IsMarked {
		a.declined.Store(offer, true)
		if !a.gate.Server { // an agent's request ends at a Deny
			return nil
		}
	}
	if err != nil {
		return err
	}
	if place, err = a.placeAt(related.Here.Root); err != nil {
		return err
	}
	return place.Project.EnsureID()
}

// An attachment is the Change that Attach makes. If the directory may be the stored project itself, it attaches that
// project. Otherwise it copies the secrets to a new project with this id.
type attachment struct {
	related plan.RelatedProject
	id      string
	caller  approval.Caller
}

func (t attachment) prepare(ctx context.Context, a *Admin, _ *Result) (change, error) {
	ch := change{title: "attach " + t.related.Name + " to " + t.related.Here.Main, caller: t.caller}
	ch.plan = func(c *secrets.Catalog) (e edit, err error) {
		now := plan.At(c, t.related.Here.Root).RelatedProject()
		if now == nil {
			return e, nil // another process was first
		}
		if *now != t.related {
			return e, fmt.Errorf("the project %s was changed by another process: try again", t.related.Name)
		}
		if t.related.IsSame {
			return t.attach(c), nil
		}
		return t.split(ctx, c, a.gate.Home)
	}
	return ch, t.caller.Check()
}

func (t attachment) attach(c *secrets.Catalog) (e edit) {
	e.Question = "Attach the secrets of " + t.related.Name + " to this directory?"
	t.describe(&e, c, "attached to "+t.related.Here.Main)
	if !t.related.IsInPlace() || t.related.Inode == "" {
		e.Warnings = []string{"If " + t.related.Name + " has only been moved, choose Deny: this directory would take its place."}
	}
	e.other = func(d *secrets.Draft) error {
		here := t.related.Here
		here.ID = t.related.ID
		d.PutProject(here.ID, recordOf(here))
		return here.EnsureID()
	}
	return e
}

func (t attachment) split(ctx context.Context, c *secrets.Catalog, home string) (e edit, err error) {
	name := c.NameFor(t.related.Here.Main)
	e.Question = "Make this directory a project of its own, with copies of the secrets of " + t.related.Name + "?"
	t.describe(&e, c, "copied to the new project "+name)
	e.AddFact("New project", name)
	what := "This directory is not the project " + t.related.Name
	if t.related.Root == t.related.Here.Main {
		what = "This directory has taken the place of " + t.related.Name + ", which may have been moved"
	}
	e.Warnings = []string{
		what + ". Its commands will get these values with no further warning, " +
			"and the config of " + t.related.Name + " will not apply to them.",
	}
	copyOf := func(entry secrets.Entry) string {
		entry.Owner.Project = t.id
		return entry.ID()
	}
	// The copy's files may have been edited, so use the original's files to find the production secrets.
	if original, ok := plan.Checkout(c, t.related.ID); ok {
		if e.marks, err = marks.InProject(c, original); err != nil {
			return e, fmt.Errorf("cannot tell which secrets of %s are for production: %w", t.related.Name, err)
		}
	}
	for _, entry := range c.OwnedBy(t.related.ID) {
		if slices.Contains(e.marks, entry.ID()) {
			e.marks = append(e.marks, copyOf(entry))
		}
	}
	e.other = func(d *secrets.Draft) error {
		for _, entry := range guessed.Among(home, c.OwnedBy(t.related.ID)) {
			if err := guessed.Note(home, copyOf(entry)); err != nil {
				return err
			}
		}
		d.PutProject(t.id, recordOf(t.related.Here))
		if err := d.CopyProject(ctx, t.related.ID, t.id); err != nil {
			return err
		}
		return t.related.Here.AssignNewID(t.id)
	}
	return e, nil
}

func (t attachment) describe(e *edit, c *secrets.Catalog, detail string) {
	e.attaches = c.OwnedBy(t.related.ID)
	e.AddFact("Directory", t.related.Here.Main)
	e.AddFact("Stored from", t.related.Root)
	e.AddList("Secrets", mapped(e.attaches, labelOf))
	e.addLog(audit.Set, detail, mapped(e.attaches, secrets.Entry.Label)...)
}

func recordOf(p project.Project) secrets.ProjectRecord {
	return secrets.ProjectRecord{Root: p.Main, Origin: p.Origin(), Inode: p.Inode()}
}

// AttachHint returns a message if stored secrets can be attached to dir, and otherwise "".
func (a *Admin) AttachHint(dir string) string {
	if _, err := disk.RealDir(cmp.Or(dir, ".")); err != nil {
		return ""
	}
	place, _ := a.placeAt(dir)
	return place.AttachHint()
}

// DeletedFiles returns the env files of dir's project that were deleted although their secrets are still stored.
func (a *Admin) DeletedFiles(dir string, names []string) ([]importer.DeletedFile, error) {
	place, err := a.placeAt(dir)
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
