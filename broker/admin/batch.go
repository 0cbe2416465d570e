package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/project"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// A Batch is the Change that stores many secrets at once, and reads each back. It skips a secret whose stored value is
// the same or newer.
type Batch struct {
	// Title is the command that was run, and Source where the secrets come from.
	Title, Source string
	Secrets       []Secret
	// Marks are the IDs of stored secrets that the source uses for production.
	Marks []string

	// isBackup is set if the secrets come from a backup. addsFiles is set if the restore also writes files.
	isBackup, addsFiles bool
	// attach, if set, adds to the prompt that a backup is attached to a project. That always needs an approval.
	attach func(*approval.Request)
}

func (b Batch) prepare(ctx context.Context, a *Admin, _ *Result) (change, error) {
	for _, s := range b.Secrets {
		if err := varname.Check(s.Name); err != nil {
			return change{}, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	groupEqualValues(b.Secrets)
	return change{title: b.Title, plan: func(c *secrets.Catalog) (edit, error) { return b.plan(ctx, a, c) }}, nil
}

func (b Batch) plan(ctx context.Context, a *Admin, c *secrets.Catalog) (e edit, err error) {
	e.source, e.marks, e.puts = b.Source, slices.Clone(b.Marks), slices.Clone(b.Secrets)
	a.nameTokens(ctx, c, e.puts)
	same, _ := a.keeper.Holds(ctx, valuesOf(e.puts)) // a value that cannot be read is replaced, which is what a backup is for
	earlier, err := a.keeper.Recognizes(ctx, c, valuesOf(e.puts))
	if err != nil {
		return e, err
	}
	var outdated []*Secret
	for i, s := range e.puts {
		entry, err := s.entry(c)
		if err == nil && !s.unchanged {
			err = checkValue(entry.Restrictions, s.Value)
		}
		if err != nil {
			return e, fmt.Errorf("%s: %w", s.Name, err)
		}
		current, _ := c.Entry(s.id())
		isSame, opens := same[s.id()]
		isOlder := earlier[s.id()] || b.isBackup && !current.Updated.Before(entry.Updated)
		switch {
		case isSame && current.WithMark(entry.Production, false).Equal(entry.Restrictions): // adding the mark replaces nothing
			e.puts[i].unchanged = true
			if entry.Production && !current.Production && !current.Cleared {
				e.marks = append(e.marks, s.id())
			}
		case opens && isOlder:
			e.puts[i].unchanged, e.puts[i].isOutdated = true, true
			outdated = append(outdated, &e.puts[i])
		}
	}
	count := len(e.written())
	addsNothing := count == 0 && !b.addsFiles
	switch {
	// If a backup adds nothing, the person must want its older values.
	case b.isBackup && addsNothing && outdated != nil:
		e.Question = "Go back to the older values in " + b.Source + "? What is stored is newer."
		for _, s := range outdated {
			s.unchanged, s.isOutdated = false, false
		}
	case count == 0 && len(e.marks) > 0:
		e.Question = "Mark " + approval.Count(len(e.marks), "secret") + " of " + b.Source + " as production?"
	case b.isBackup:
		e.Question = "Restore " + approval.Count(count, "secret") + " from " + b.Source + "?"
	default:
		e.Question = "Store " + approval.Count(count, "secret") + " from " + b.Source + "?"
	}
	if b.attach != nil {
		b.attach(&e.Request)
		e.other = func(*secrets.Draft) error { return nil }
	}
	return e, nil
}

func valuesOf(list []Secret) keeper.Values {
	values := keeper.Values{}
	for _, s := range list {
		values[s.id()] = s.Value
	}
	return values
}

// groupEqualValues gives one valueGroup to a project's secrets that have the same name and value. A command then need
// not choose between them.
func groupEqualValues(list []Secret) {
	type key struct {
		project     *project.Project
		name, value string
	}
	firsts := map[key]*Secret{}
	for i, s := range list {
		k := key{s.Project, s.Name, string(s.Value)}
		if first := firsts[k]; first == nil {
			firsts[k] = &list[i]
		} else {
			first.valueGroup = cmp.Or(first.valueGroup, rand.Text()[:10])
			list[i].valueGroup = first.valueGroup
		}
	}
}
