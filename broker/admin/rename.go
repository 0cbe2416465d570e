package admin

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// A Renamed says what a rename did.
type Renamed struct {
	From, To string
	// Rewritten are the lines that now have the new name. Left are the configs that still have the old one.
	Rewritten, Left []string
}

// Rename is the Change that gives a secret a new name. If To is an address, it also moves the secret to that project
// and file. References in env files are updated, and still set the same variables. Applying it again finishes an
// interrupted rename.
type Rename struct {
	Dir, From, To string
	// Configs are searched for references, which are reported but not updated.
	Configs []string
}

func (r Rename) prepare(ctx context.Context, a *Admin, result *Result) (ch change, err error) {
	place, err := a.attachIfAddressed(ctx, Where{Dir: r.Dir}, approval.Caller{}, r.From, r.To)
	if err != nil {
		return ch, err
	}
	done, isDone := &result.Renamed, false
	if *done, isDone, err = a.resumeRename(place, r.From, r.To, r.Configs); isDone {
		return ch, err
	}
	old, s, err := locateRename(place, r.From, r.To)
	if err != nil {
		return ch, err
	}
	uses := a.usesOf(place, old).byID[old.ID()]
	s.restored, s.Unlisted = &old, uses == nil && s.Project != nil && !hasReference(*s.Project, s.EnvFile, s.Name)
	s.renames, s.needsMark = old.ID(), old.IsProduction()
	s = a.withScan(place, s)
	*done = Renamed{From: old.Label(), Rewritten: referenceLocations(old, uses, nil), Left: referenceLocations(old, nil, r.Configs)}
	ch.title = "keygrant rename " + r.From + " " + r.To
	ch.plan = func(c *secrets.Catalog) (e edit, err error) {
		entry, err := s.entry(c)
		if err != nil {
			return e, err
		}
		if _, taken := c.Entry(s.id()); taken {
			return e, fmt.Errorf("%s is already stored: remove it first", entry.Label())
		}
		if now, _ := c.Entry(old.ID()); now.Version() != old.Version() {
			return e, fmt.Errorf("%s was changed by another process: try again", old.Label())
		}
		done.To = entry.Label()
		e.Question, e.puts = "Rename "+labelOf(old)+" to "+labelOf(entry)+"?", []Secret{s}
		if done.Rewritten != nil {
			e.AddList("References to update", done.Rewritten)
		}
		e.AddFindings(referenceWarnings(done.Left))
		return e, nil
	}
	ch.afterCommit = func() error {
		c, err := a.store.Catalog()
		if err != nil {
			return err
		}
		return updateReferences(c, uses, result.Secrets[0].entry)
	}
	return ch, nil
}

func locateRename(place plan.Place, from, to string) (old secrets.Entry, s Secret, err error) {
	if old, err = place.FindOwn(from); err != nil {
		return old, s, err
	}
	if to != varname.Base(to) {
		s, err = locate(place, to, Where{})
		return old, s, err
	}
	s = secretOf(place, old, from)
	s.Name = to
	return old, s, nil
}

// resumeRename updates the remaining references, if this rename is already in the store. It asks nothing, because the
// rename was approved.
func (a *Admin) resumeRename(place plan.Place, from, to string, configs []string) (done Renamed, isDone bool, err error) {
	for _, entry := range place.Catalog.Named(varname.Base(to)) {
		before := place
		if before.Catalog = place.Catalog.BeforeRename(entry); before.Catalog == nil {
			continue
		}
		old, s, err := locateRename(before, from, to)
		if err != nil || old.ID() != entry.RenamedFrom || s.id() != entry.ID() {
			continue
		}
		uses := a.usesOf(before, old).byID[old.ID()]
		if other, err := place.FindOwn(from); uses == nil && err == nil && other.ID() != entry.ID() {
			continue // that rename is complete, and the name now means another secret
		}
		done = Renamed{From: old.Label(), To: entry.Label()}
		done.Rewritten, done.Left = referenceLocations(old, uses, nil), referenceLocations(old, nil, configs)
		return done, true, updateReferences(place.Catalog, uses, entry)
	}
	return done, false, nil
}

func updateReferences(c *secrets.Catalog, uses []fileUse, to secrets.Entry) (err error) {
	for _, u := range uses {
		err = errors.Join(err, u.file.Redirect(u.settings, fullAddress(placeOf(c, u.file), to)))
	}
	if err != nil {
		return fmt.Errorf("%w; the secret has its new name, and the same command will update the remaining references", err)
	}
	return nil
}

func referenceWarnings(places []string) (warnings []approval.Finding) {
	for _, place := range places {
		warnings = append(warnings, approval.Warning(approval.Minor, "It is referred to in %s.", place))
	}
	return warnings
}
