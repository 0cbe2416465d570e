package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/project/importer"
	"keygrant/internal/setup/agents"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/external"
	"keygrant/secrets/varname"
)

const uninstallTitle = "keygrant uninstall"

// An Uninstall is a plan to put every secret back and to undo init. Making it changes nothing.
// Each of its writes is whole, and it is made from the files alone, so a new plan finishes one that was cut short.
type Uninstall struct {
	Files importer.Undo
	Setup *agents.UndoPlan
	// Left are the secrets whose values no file will have.
	Left []Unplaced
	// Markers are the projects' marker files that nothing needs once the files are written. KeptMarkers are the others.
	Markers, KeptMarkers []string
	// HasStore is set if there is a store to erase.
	HasStore bool

	admin   *Admin
	catalog *secrets.Catalog
	// placed has the secrets that a file has or will have, and gone those whose values are lost, by ID.
	placed, gone set
	// found has the projects that have a checkout, and needed those that must keep their markers.
	found, needed set
	// seen has the files that are in the plan, with links resolved.
	seen set
}

type set = map[string]bool

// A Leftover is a secret that has no file to go to.
type Unplaced struct {
	Label, Why string
	// IsOnlyCopy is set if keygrant has its value, and no file is known to.
	IsOnlyCopy bool
}

// PlanUninstall finds every file that keygrant has changed.
func (a *Admin) PlanUninstall(ctx context.Context, m agents.Machine) (*Uninstall, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return nil, err
	}
	// One value that is gone must not keep the others from their files.
	_, gone, err := a.store.FetchAvailable(ctx, c, c.Entries())
	if err != nil {
		return nil, err
	}
	u := &Uninstall{admin: a, catalog: c, HasStore: c.Exists(), placed: set{}, gone: set{}, found: set{}, needed: set{}, seen: set{}}
	for entry := range c.All() {
		u.gone[entry.ID()] = slices.Contains(gone, entry.Label())
	}
	// Nor must an agent's config that cannot be read, which Run reports once they are there.
	u.Setup = m.PlanUndo(nil, func(name string) bool { return a.HasValue(name) && !u.gone[name] })
	for _, name := range u.Setup.Names {
		u.placed[name] = true
	}
	for _, token := range m.PlainTokens() {
		u.notePlain(ctx, keeper.Values{token.Var: []byte(token.Value)})
	}
	checkouts := a.checkouts(c, append(u.Setup.Dirs(), m.Project))
	for _, own := range checkouts {
		u.addCheckout(ctx, own)
	}
	u.findLeftovers()
	for _, own := range checkouts {
		// A marker that this store does not know may be another home's.
		if _, known := c.Projects()[own.ID]; !known || own.Root != own.Main {
			continue
		}
		if u.needed[own.ID] {
			u.KeptMarkers = append(u.KeptMarkers, own.Markers()...)
		} else {
			u.Markers = append(u.Markers, own.Markers()...)
		}
	}
	return u, nil
}

func (u *Uninstall) addCheckout(ctx context.Context, own checkout) {
	u.found[own.ID] = true
	var walked importer.Files
	var problems error
	if own.isProject {
		walked, problems = u.admin.ReadFiles(own.Root, nil)
	}
	names := own.named
	for _, f := range walked {
		names = append(names, f.Path)
	}
	// Only a project's first checkout gets the files that are missing, since its worktrees use those.
	if own.isProject && own.Root == own.Main {
		problems = u.addFiles(ctx, own, nil, walked)
	}
	for _, name := range names {
		if !u.seen[disk.Target(name)] {
			files, _ := u.admin.ReadFiles(own.Root, []string{name}) // addFiles reports it
			problems = errors.Join(problems, u.addFiles(ctx, own, []string{name}, files))
		}
	}
	if problems != nil {
		u.needed[own.ID] = true
		u.Files.Problems = errors.Join(u.Files.Problems, fmt.Errorf("in %s: %w", own.Root, problems))
	}
}

// addFiles adds the undo of names, or with none of the whole checkout, and returns its problems. files are the same ones, read.
func (u *Uninstall) addFiles(ctx context.Context, own checkout, names []string, files importer.Files) error {
	more, problems := u.admin.PlanUndo(ctx, own.Root, names)
	problems, more.Problems = errors.Join(problems, more.Problems), nil
	more.Lines = slices.DeleteFunc(more.Lines, func(line importer.Line) bool {
		if u.gone[line.ID] {
			problems = errors.Join(problems, fmt.Errorf("%s in %s stays a reference: its value is gone", line.Setting.Name, line.File.Name))
		}
		return u.gone[line.ID] || u.seen[disk.Target(line.File.Path)]
	})
	u.Files.Add(more)
	for _, line := range more.Lines {
		u.placed[line.ID], u.seen[disk.Target(line.File.Path)] = true, true
	}
	for _, f := range files {
		u.seen[disk.Target(f.Path)] = true
		u.notePlain(ctx, plainIn(own.ID, f))
	}
	return problems
}

func (u *Uninstall) findLeftovers() {
	c := u.catalog
	// No file has an earlier value, which `set --previous` finds by the marker.
	for entry := range c.WithRemoved().All() {
		u.needed[entry.Owner.Project] = u.needed[entry.Owner.Project] || len(c.Kept(entry.ID())) > 0
	}
	for _, entry := range c.Entries() {
		id := entry.Owner.Project
		root := c.Projects()[id].Root
		u.needed[id] = u.needed[id] || !u.placed[entry.ID()]
		left := Unplaced{Label: entry.Label(), Why: "no file that keygrant found refers to it", IsOnlyCopy: true}
		switch {
		case external.IsCommand(entry.From):
			left.Why, left.IsOnlyCopy = "it still comes from the "+entry.From, false
		case entry.From != "":
			left.Why, left.IsOnlyCopy = "it stays in its password manager, at "+entry.From, false
		case u.placed[entry.ID()]:
			continue
		case u.gone[entry.ID()]:
			left.Why = "its value is gone from the " + string(c.Storage())
		case id == "":
			left.Why = "it is shared, and " + left.Why
		case u.admin.AttachHint(root) != "":
			left.Why = root + " has lost its project's id: run `keygrant import --undo` there"
		case !u.found[id]:
			left.Why = "its project is no longer at " + root + ": if it has moved, run this again there"
		}
		u.Left = append(u.Left, left)
	}
}

// plainIn returns a file's values under the IDs that import would have given them, as a project's and as shared.
func plainIn(projectID string, f *importer.File) keeper.Values {
	values := keeper.Values{}
	for _, s := range f.Settings {
		if s.Address != "" {
			continue
		}
		owner := varname.Owner{Project: projectID, File: f.Rel}
		values[s.Name], values[owner.ID(s.Name)] = []byte(s.Value), []byte(s.Value)
	}
	return values
}

// notePlain adds the secrets that are stored with just these values. While the key takes a passphrase, none is recognised.
func (u *Uninstall) notePlain(ctx context.Context, values keeper.Values) {
	same, _ := u.admin.keeper.Holds(ctx, values) // one that cannot be read is not known to be in a file
	for id := range same {
		u.placed[id] = u.placed[id] || same[id]
	}
}

// IsEmpty reports whether Run would change no file of the person's.
func (u *Uninstall) IsEmpty() bool {
	return u.Files.Lines == nil && u.Setup.IsEmpty() && u.Markers == nil
}

// OnlyCopies returns the labels of the secrets that would be lost with the store.
func (u *Uninstall) OnlyCopies() (labels []string) {
	for _, left := range u.Left {
		if left.IsOnlyCopy {
			labels = append(labels, left.Label)
		}
	}
	return labels
}

// Run carries the plan out, after one approval if it writes any value. It returns how many lines it wrote, and deletes no secret.
func (u *Uninstall) Run(ctx context.Context) (int, error) {
	values, err := u.admin.Reveal(ctx, uninstallTitle, u.Files, u.Setup.Names, u.Setup.Files)
	if err != nil {
		return 0, err
	}
	written, err := u.Files.Write(values)
	// While a reference may be left, the agents keep the tools that can use it.
	if err == nil {
		err = u.Setup.Write(values)
	}
	if err == nil {
		err = removeAll(u.Markers)
	}
	return len(written), err
}

func removeAll(paths []string) (err error) {
	for _, path := range paths {
		if failed := os.Remove(path); !errors.Is(failed, os.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

// Erase deletes every secret, after an approval of its own. It must follow a Run that succeeded.
// leftIn is as for [secrets.Store.Erase].
func (u *Uninstall) Erase(ctx context.Context) (leftIn string, err error) {
	a, c := u.admin, u.catalog
	question := "Delete " + approval.Count(len(c.Entries()), "secret") + " and keygrant's key for good?"
	r := a.gate.NewConfirmation(uninstallTitle, keeper.Use{Capability: keeper.ChangeStore, Catalog: c}, question)
	r.Words.Warnings = []string{"Earlier values go too. Neither a recovery key nor a copy of the home is sure to bring anything back."}
	if only := u.OnlyCopies(); only != nil {
		r.Words.SetSubjectList("secrets", only)
		r.Words.Warnings = slices.Insert(r.Words.Warnings, 0, "No file is known to have the values of the secrets named here.")
	}
	if lost := a.store.LostHomes(); lost != nil {
		r.Words.Warnings = append(r.Words.Warnings, "This also deletes what was kept when you started again: "+strings.Join(lost, ", ")+".")
	}
	err = a.perform(ctx, r, audit.Record{Event: audit.Remove, Detail: "the whole store"}, func(approved *gate.Approval) (err error) {
		if err = removeAll(u.KeptMarkers); err == nil { // afterwards, nothing says where they are
			leftIn, err = a.keeper.Erase(ctx, approved, c)
		}
		return err
	})
	if err == nil {
		err = errors.Join(a.revokeAll(ctx), external.Guard(a.gate.Home, nil))
	}
	return leftIn, err
}
