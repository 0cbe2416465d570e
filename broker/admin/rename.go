package admin

import (
	"context"
	"errors"
	"fmt"

	"keygrant/internal/approval"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// A Renamed says what a rename did.
type Renamed struct {
	From, To string
	// Rewritten are the lines that now name the new secret, and Left the configs that still name the old.
	Rewritten, Left []string
}

// Rename gives a secret a new name, or with an address a new owner, after an approval. References
// in env files follow it. The variables that they set stay as they are.
func (a *Admin) Rename(ctx context.Context, dir, from, to string, configs []string) (Renamed, error) {
	place, err := a.at(dir)
	if err != nil {
		return Renamed{}, err
	}
	old, err := place.FindOwn(from)
	if err != nil {
		return Renamed{}, err
	}
	s := secretOf(place, old)
	s.Name = to
	if to != varname.Base(to) {
		if s, err = locate(place, to, Where{}); err != nil {
			return Renamed{}, err
		}
	}
	uses := a.usesOf(place, []secrets.Entry{old})[old.ID()]
	s.restored, s.Unlisted = &old, uses == nil && s.Project != nil && !refers(*s.Project, s.EnvFile, s.Name)
	s.renames, s.isDueMark = old.ID(), old.IsProduction()
	s = a.surveyed(place, s)
	done := Renamed{From: old.Label(), Rewritten: placesOf(old, uses, nil), Left: placesOf(old, nil, configs)}
	_, err = a.Apply(ctx, change{
		title: "keygrant rename " + from + " " + to,
		plan: func(c *secrets.Catalog) (e edit, err error) {
			entry, err := s.entry(c)
			if err != nil {
				return e, err
			}
			if _, taken := c.Entry(s.id()); taken {
				return e, fmt.Errorf("%s is already stored: remove it first", entry.Label())
			}
			if now, _ := c.Entry(old.ID()); now.Version() != old.Version() {
				return e, fmt.Errorf("%s changed meanwhile: try again", old.Label())
			}
			done.To = entry.Label()
			e.Question = "Rename " + labelOf(old) + " to " + labelOf(entry) + "?"
			e.puts = []Secret{s}
			if done.Rewritten != nil {
				e.AddList("References that follow", done.Rewritten)
			}
			e.AddFindings(stillNamed(done.Left))
			return e, nil
		},
	})
	if err != nil {
		return done, err
	}
	c, err := a.store.Catalog()
	if err != nil {
		return done, err
	}
	entry, _ := c.Entry(s.id())
	for _, u := range uses {
		err = errors.Join(err, u.file.Redirect(u.settings, fullAddress(placeOf(c, u.file), entry)))
	}
	return done, err
}

func stillNamed(places []string) (warnings []approval.Finding) {
	for _, place := range places {
		warnings = append(warnings, approval.Warning(approval.Minor, "It is referred to in %s.", place))
	}
	return warnings
}
