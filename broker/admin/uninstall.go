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

// An Uninstall is a plan to put every secret back and to undo init. Making the plan changes nothing. Each write is
// atomic, and the plan is made from the files alone, so a new plan finishes an interrupted one.
type Uninstall struct {
	Files importer.Undo
	Setup *agents.UndoPlan
	// Left are the secrets that will not be written to any file.
	Left []Unplaced
	// Markers are the projects' marker files that are not needed once the files are written. KeptMarkers are the
	// others.
	Markers, KeptMarkers []string
	// HasStore is set if there is a store to erase.
	HasStore bool

	admin   *Admin
	catalog *secrets.Catalog
	// inFile has the IDs of the secrets that are or will be in a file. gone has those whose values are lost.
	inFile, gone set
	// found has the IDs of the projects that have a checkout. needed has those that must keep their markers.
	found, needed set
	// seen has the files that are in the plan, with links resolved.
	seen set
}

type set = map[string]bool

// An Unplaced is a secret that has no file to be written to.
type Unplaced struct {
	Label, Why string
	// IsOnlyCopy is set if keygrant has its value, and no known file has it.
	IsOnlyCopy bool
}

// PlanUninstall finds every file that keygrant has changed.
func (a *Admin) PlanUninstall(ctx context.Context, m agents.Machine) (*Uninstall, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return nil, err
	}
	// A value that is gone must not stop the others from being put back.
	_, gone, err := a.store.FetchAvailable(ctx, c, c.Entries())
	if err != nil {
		return nil, err
	}
	u := &Uninstall{admin: a, catalog: c, HasStore: c.Exists(), inFile: set{}, gone: set{}, found: set{}, needed: set{}, seen: set{}}
	for entry := range c.All() {
		u.gone[entry.ID()] = slices.Contains(gone, entry.Label())
	}
	// An unreadable agent config must not stop that either. Run reports it after it has written the values.
	u.Setup = m.PlanUndo(nil, func(name string) bool { return a.HasValue(name) && !u.gone[name] })
	for _, name := range u.Setup.Names {
		u.inFile[name] = true
	}
	for _, token := range m.PlainTokens() {
		u.markInFile(ctx, keeper.Values{token.Var: []byte(token.Value)})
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
	// Only a project's main checkout gets the missing files, because its worktrees use those.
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

// addFiles adds the undo of the named files to the plan, or of the whole checkout if names is nil. files are the same
// files, already read. It returns their problems.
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
		u.inFile[line.ID], u.seen[disk.Target(line.File.Path)] = true, true
	}
	for _, f := range files {
		u.seen[disk.Target(f.Path)] = true
		u.markInFile(ctx, plainIn(own.ID, f))
	}
	return problems
}

func (u *Uninstall) findLeftovers() {
	c := u.catalog
	// Earlier values are in no file, and `set --previous` needs the marker to find them.
	for entry := range c.WithRemoved().All() {
		u.needed[entry.Owner.Project] = u.needed[entry.Owner.Project] || len(c.Kept(entry.ID())) > 0
	}
	for _, entry := range c.Entries() {
		id := entry.Owner.Project
		root := c.Projects()[id].Root
		u.needed[id] = u.needed[id] || !u.inFile[entry.ID()]
		left := Unplaced{Label: entry.Label(), Why: "no file that keygrant found refers to it", IsOnlyCopy: true}
		switch {
		case external.IsCommand(entry.From):
			left.Why, left.IsOnlyCopy = "it still comes from the "+entry.From, false
		case entry.From != "":
			left.Why, left.IsOnlyCopy = "it stays in its password manager, at "+entry.From, false
		case u.inFile[entry.ID()]:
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

// plainIn returns a file's plain values. Each is under both IDs that import could have given it: the project's and the
// shared one.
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

// markInFile records the secrets that are stored with exactly these values. It finds none while the key is locked.
func (u *Uninstall) markInFile(ctx context.Context, values keeper.Values) {
	same, _ := u.admin.keeper.Holds(ctx, values) // one that cannot be read is not known to be in a file
	for id := range same {
		u.inFile[id] = u.inFile[id] || same[id]
	}
}

// IsEmpty reports whether Run would change none of the person's files.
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

// Run applies the plan, and returns how many lines it wrote. It needs one approval if it writes any value. It deletes
// no secret.
func (u *Uninstall) Run(ctx context.Context) (int, error) {
	values, err := u.admin.Reveal(ctx, uninstallTitle, u.Files, u.Setup.Names, u.Setup.Files)
	if err != nil {
		return 0, err
	}
	written, err := u.Files.Write(values)
	// After an error a reference may be left, so the agents keep the tools that can use it.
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

// Erase deletes every secret, after a separate approval. Call it only after Run has succeeded. See
// [secrets.Store.Erase] for leftIn.
func (u *Uninstall) Erase(ctx context.Context) (leftIn string, err error) {
	a, c := u.admin, u.catalog
	question := "Delete " + approval.Count(len(c.Entries()), "secret") + " and keygrant's key permanently?"
	r := a.gate.NewConfirmation(uninstallTitle, keeper.Use{Capability: keeper.ChangeStore, Catalog: c}, question)
	r.Words.Warnings = []string{"Earlier values are deleted too. A recovery key or a copy of the home may not bring anything back."}
	if only := u.OnlyCopies(); only != nil {
		r.Words.SetSubjectList("secrets", only)
		r.Words.Warnings = slices.Insert(r.Words.Warnings, 0, "No file is known to have the values of the secrets named here.")
	}
	if lost := a.store.LostHomes(); lost != nil {
		r.Words.Warnings = append(r.Words.Warnings, "This also deletes what was kept when you started again: "+strings.Join(lost, ", ")+".")
	}
	err = a.authorizeAndDo(ctx, r, audit.Record{Event: audit.Remove, Detail: "the whole store"}, func(approved *gate.Approval) (err error) {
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
