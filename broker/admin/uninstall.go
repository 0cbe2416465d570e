package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/project/importer"
	"keygrant/internal/setup/agents"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

const uninstallTitle = "keygrant uninstall"

// An Uninstall is a plan to put every secret back and to undo init. Making it changes nothing.
// Each of its writes is whole, and it is made from the files alone, so a new plan finishes one that was cut short.
type Uninstall struct {
	Files importer.Undo
	Setup *agents.Undoing
	// Left are the secrets whose values no file will have.
	Left []Leftover
	// Markers are the projects' marker files that nothing needs once the files are written. KeptMarkers are the others.
	Markers, KeptMarkers []string
	// HasStore is set if there is a store to erase.
	HasStore bool

	admin   *Admin
	catalog *secrets.Catalog
}

// A Leftover is a secret that has no file to go to.
type Leftover struct {
	Label, Why string
	// IsOnlyCopy is set if keygrant has its value, and no file is known to.
	IsOnlyCopy bool
}

// A survey is what PlanUninstall learns from the files.
type survey struct {
	// placed has the secrets that a file has or will have, and gone those whose values are lost, by ID.
	placed, gone map[string]bool
	// found has the projects that have a checkout, and needed those that must keep their markers.
	found, needed map[string]bool
	// seen has the files that are in the plan, with links resolved.
	seen map[string]bool
}

// PlanUninstall finds every file that keygrant has changed.
func (a *Admin) PlanUninstall(ctx context.Context, m agents.Machine) (*Uninstall, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return nil, err
	}
	// One value that is gone must not keep the others from their files.
	_, gone, err := a.store.FetchRemaining(ctx, c, c.Entries())
	if err != nil {
		return nil, err
	}
	s := survey{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for entry := range c.All() {
		s.gone[entry.ID()] = slices.Contains(gone, entry.Label())
	}
	u := &Uninstall{admin: a, catalog: c, HasStore: c.Exists()}
	// Nor must an agent's config that cannot be read, which Run reports once they are there.
	u.Setup = m.PlanUndo(nil, func(name string) bool { return a.HasValue(name) && !s.gone[name] })
	for _, name := range u.Setup.Names {
		s.placed[name] = true
	}
	for _, token := range m.PlainTokens() {
		a.notePlain(ctx, s.placed, keeper.Values{token.Var: []byte(token.Value)})
	}
	checkouts := a.checkouts(c, append(u.Setup.Dirs(), m.Project))
	for _, own := range checkouts {
		u.addCheckout(ctx, s, own)
	}
	u.findLeftovers(s)
	for _, own := range checkouts {
		// A marker that this store does not know may be another home's.
		if _, known := c.Projects()[own.ID]; !known || own.Root != own.Main {
			continue
		}
		if s.needed[own.ID] {
			u.KeptMarkers = append(u.KeptMarkers, own.Markers()...)
		} else {
			u.Markers = append(u.Markers, own.Markers()...)
		}
	}
	return u, nil
}

func (u *Uninstall) addCheckout(ctx context.Context, s survey, own checkout) {
	s.found[own.ID] = true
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
		problems = u.addFiles(ctx, s, own, nil, walked)
	}
	for _, name := range names {
		if !s.seen[disk.Target(name)] {
			files, _ := u.admin.ReadFiles(own.Root, []string{name}) // addFiles reports it
			problems = errors.Join(problems, u.addFiles(ctx, s, own, []string{name}, files))
		}
	}
	if problems != nil {
		s.needed[own.ID] = true
		u.Files.Problems = errors.Join(u.Files.Problems, fmt.Errorf("in %s: %w", own.Root, problems))
	}
}

// addFiles adds the undo of names, or with none of the whole checkout, and returns its problems. files are the same ones, read.
func (u *Uninstall) addFiles(ctx context.Context, s survey, own checkout, names []string, files importer.Files) error {
	more, problems := u.admin.PlanUndo(ctx, own.Root, names)
	problems, more.Problems = errors.Join(problems, more.Problems), nil
	more.Lines = slices.DeleteFunc(more.Lines, func(line importer.Line) bool {
		if s.gone[line.ID] {
			problems = errors.Join(problems, fmt.Errorf("%s in %s stays a reference: its value is gone", line.Setting.Name, line.File.Name))
		}
		return s.gone[line.ID] || s.seen[disk.Target(line.File.Path)]
	})
	u.Files.Add(more)
	for _, line := range more.Lines {
		s.placed[line.ID], s.seen[disk.Target(line.File.Path)] = true, true
	}
	for _, f := range files {
		s.seen[disk.Target(f.Path)] = true
		u.admin.notePlain(ctx, s.placed, plainIn(own.ID, f))
	}
	return problems
}

func (u *Uninstall) findLeftovers(s survey) {
	c := u.catalog
	// No file has an earlier value, which `set --previous` finds by the marker.
	for entry := range c.WithRemoved().All() {
		s.needed[entry.Owner.Project] = s.needed[entry.Owner.Project] || len(c.Kept(entry.ID())) > 0
	}
	for _, entry := range c.Entries() {
		id := entry.Owner.Project
		s.needed[id] = s.needed[id] || !s.placed[entry.ID()]
		left := Leftover{Label: entry.Label(), Why: "no file that keygrant found refers to it", IsOnlyCopy: true}
		switch {
		case entry.From != "":
			left.Why, left.IsOnlyCopy = "it stays in its password manager, at "+entry.From, false
		case s.placed[entry.ID()]:
			continue
		case s.gone[entry.ID()]:
			left.Why = "its value is gone from the " + string(c.Place())
		case id == "":
			left.Why = "it is shared, and " + left.Why
		case u.admin.AttachHint(c.Projects()[id].Root) != "":
			left.Why = c.Projects()[id].Root + " has lost its project's id: run `keygrant import --undo` there"
		case !s.found[id]:
			left.Why = "its project is no longer at " + c.Projects()[id].Root + ": if it has moved, run this again there"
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
		own := secrets.Entry{Name: s.Name}
		own.Owner.Project, own.Owner.File = projectID, f.Rel
		values[s.Name], values[own.ID()] = []byte(s.Value), []byte(s.Value)
	}
	return values
}

// notePlain adds the secrets that are stored with just these values. While the key takes a passphrase, none is recognised.
func (a *Admin) notePlain(ctx context.Context, placed map[string]bool, values keeper.Values) {
	same, _ := a.keeper.Holds(ctx, values) // one that cannot be read is not known to be in a file
	for id := range same {
		placed[id] = placed[id] || same[id]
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
	r := a.gate.NewConfirmation(uninstallTitle, keeper.Use{Power: keeper.ChangeStore, Catalog: c}, question)
	r.Words.Warnings = []string{"Earlier values go too. Neither a recovery key nor a copy of the home is sure to bring anything back."}
	if only := u.OnlyCopies(); only != nil {
		r.Words.SetSubjectList("secrets", only)
		r.Words.Warnings = slices.Insert(r.Words.Warnings, 0, "No file is known to have the values of the secrets named here.")
	}
	if lost := a.store.LostHomes(); lost != nil {
		r.Words.Warnings = append(r.Words.Warnings, "This also deletes what was kept when you started again: "+strings.Join(lost, ", ")+".")
	}
	r.AddAsker()
	approved, err := a.gate.Authorize(ctx, r)
	if err != nil {
		return "", err
	}
	err = r.Needs.Trail.Add(audit.Record{Event: audit.Remove, Detail: "the whole store"})
	if err == nil {
		err = removeAll(u.KeptMarkers) // afterwards, nothing says where they are
	}
	if err == nil {
		leftIn, err = a.keeper.Erase(ctx, approved, c)
	}
	approved.Done(err)
	if err == nil {
		_, err = a.gate.Peers.Revoke(ctx, control.Revocation{All: true})
	}
	return leftIn, err
}
