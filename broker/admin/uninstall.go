package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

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
	// Markers are the projects' marker files that nothing needs once the files are written.
	Markers []string
	// HasStore is set if there is a store to erase.
	HasStore bool

	admin   *Admin
	catalog *secrets.Catalog
	// allMarkers has those that are still needed too.
	allMarkers []string
}

// A Leftover is a secret that has no file to go to.
type Leftover struct {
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
	_, gone, err := a.store.FetchRemaining(ctx, c, c.Entries())
	if err != nil {
		return nil, err
	}
	isGone := func(id string) bool {
		entry, _ := c.Entry(id)
		return slices.Contains(gone, entry.Label())
	}
	u := &Uninstall{admin: a, catalog: c, HasStore: c.Exists()}
	u.Setup = m.PlanUndo(nil, func(name string) bool { return a.HasValue(name) && !isGone(name) })
	if err := u.Setup.Err(); err != nil {
		return nil, fmt.Errorf("%w; nothing was changed", err)
	}

	checkouts := a.checkouts(c, append(u.Setup.Dirs(), m.Project))
	// placed has the secrets that a file has or will have, and needed the projects that must keep their markers.
	placed, needed, found := map[string]bool{}, map[string]bool{}, map[string]bool{}
	seen := map[string]bool{}
	for _, own := range checkouts {
		found[own.ID] = true
		for _, names := range own.searches() {
			if names != nil && seen[resolved(names[0])] {
				continue
			}
			files, _ := a.ReadFiles(own.Root, names) // PlanUndo reports it
			more, err := a.PlanUndo(ctx, own.Root, names)
			more.Problems = errors.Join(more.Problems, err)
			needed[own.ID] = needed[own.ID] || more.Problems != nil
			if more.Problems != nil {
				more.Problems = fmt.Errorf("in %s: %w", own.Root, more.Problems)
			}
			more.Lines = slices.DeleteFunc(more.Lines, func(line importer.Line) bool { return seen[resolved(line.File.Path)] || isGone(line.ID) })
			u.Files.Add(more)
			for _, f := range files {
				seen[resolved(f.Path)] = true
				a.notePlain(ctx, placed, plainIn(own.ID, f))
			}
		}
	}
	for _, line := range u.Files.Lines {
		placed[line.ID] = true
	}
	for _, name := range u.Setup.Names {
		placed[name] = true
	}
	for _, token := range m.PlainTokens() {
		a.notePlain(ctx, placed, keeper.Values{token.Var: []byte(token.Value)})
	}

	for _, entry := range c.Entries() {
		id := entry.Owner.Project
		needed[id] = needed[id] || !placed[entry.ID()]
		left := Leftover{Label: entry.Label(), Why: "no file that keygrant found refers to it", IsOnlyCopy: true}
		switch {
		case entry.From != "":
			left.Why, left.IsOnlyCopy = "it stays in its password manager, at "+entry.From, false
		case placed[entry.ID()]:
			continue
		case isGone(entry.ID()):
			left.Why, left.IsOnlyCopy = "its value is gone from the "+string(c.Place()), false
		case id == "":
			left.Why = "it is shared, and " + left.Why
		case !found[id]:
			left.Why = "its project is no longer at " + c.Projects()[id].Root + ": if it has moved, run this again there"
		}
		u.Left = append(u.Left, left)
	}
	for _, own := range checkouts {
		// A marker that this store does not know may be another home's.
		if _, known := c.Projects()[own.ID]; !known {
			continue
		}
		u.allMarkers = append(u.allMarkers, own.Markers()...)
		if !needed[own.ID] {
			u.Markers = append(u.Markers, own.Markers()...)
		}
	}
	u.Markers = slices.Compact(slices.Sorted(slices.Values(u.Markers)))
	return u, nil
}

func resolved(path string) string {
	target, _ := disk.Resolve(path)
	return cmp.Or(target, path)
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
func (u *Uninstall) IsEmpty() bool { return u.Files.Lines == nil && u.Setup.IsEmpty() && u.Markers == nil }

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
	var values keeper.Values
	if u.Files.Lines != nil || u.Setup.Names != nil {
		var err error
		if values, err = u.admin.RevealFor(ctx, uninstallTitle, u.Files, u.Setup.Names, u.Setup.Files); err != nil {
			return 0, err
		}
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
	r := a.request(uninstallTitle, keeper.Use{Power: keeper.ChangeStore, Catalog: c}, question)
	r.prompt.Warnings = []string{"Earlier values go too. Neither a recovery key nor a copy of the home is sure to bring anything back."}
	if only := u.OnlyCopies(); only != nil {
		r.prompt.SetSubjectList("secrets", only)
		r.prompt.Warnings = slices.Insert(r.prompt.Warnings, 0, "No file is known to have the values of the secrets named here.")
	}
	r.addAsker()
	approved, err := a.broker.Authorize(ctx, r)
	if err != nil {
		return "", err
	}
	err = r.scope.Trail.Add(audit.Record{Event: audit.Remove, Detail: "the whole store"})
	if err == nil {
		err = removeAll(u.allMarkers) // afterwards, nothing says where they are
	}
	if err == nil {
		leftIn, err = a.keeper.Erase(ctx, approved, c)
	}
	approved.Done(err)
	if err == nil {
		_, err = a.peers.Revoke(ctx, control.Revocation{All: true})
	}
	return leftIn, err
}
