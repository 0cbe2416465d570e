package admin

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// A merge stores many secrets at once. Replacing any takes an approval.
type merge struct {
	// verb is Store or Restore, and source where the secrets come from.
	title, verb, source string
	secrets             []Secret
	// marks are the IDs of stored secrets that the source gives to production.
	marks []string
	// words, if set, adds to the prompt, which is then always shown.
	words func(*approval.Request)
}

// merge returns how many secrets it wrote. It reads each back.
func (a *Admin) merge(ctx context.Context, m merge) (written int, err error) {
	markTwins(m.secrets)
	err = a.change(ctx, change{
		title: m.title,
		describe: func(c *secrets.Catalog) (e effect, err error) {
			e, err = a.describeMerge(ctx, c, m)
			written = len(e.puts)
			return e, err
		},
	})
	if err != nil {
		return 0, err
	}
	same, err := a.keeper.Holds(ctx, valuesOf(m.secrets))
	if at := slices.IndexFunc(m.secrets, func(s Secret) bool { return !same[s.id()] }); err == nil && at >= 0 {
		err = fmt.Errorf("%s did not read back as it was written", m.secrets[at].Name)
	}
	return written, err
}

func valuesOf(list []Secret) keeper.Values {
	values := keeper.Values{}
	for _, s := range list {
		values[s.id()] = s.Value
	}
	return values
}

// markTwins notes a project's secrets that have one name and one value, so that a command need not choose between them.
func markTwins(list []Secret) {
	byName := map[string][]*Secret{}
	for i := range list {
		s := &list[i]
		at := slices.IndexFunc(byName[s.Name], func(other *Secret) bool { return other.Project == s.Project && bytes.Equal(other.Value, s.Value) })
		if at < 0 {
			byName[s.Name] = append(byName[s.Name], s)
			continue
		}
		first := byName[s.Name][at]
		if first.twins == "" {
			first.twins = rand.Text()[:10]
		}
		s.twins = first.twins
	}
}

func (a *Admin) describeMerge(ctx context.Context, c *secrets.Catalog, m merge) (e effect, err error) {
	var labels, replaced []string
	e.isBulk, e.marks = true, slices.Clone(m.marks)
	same, _ := a.keeper.Holds(ctx, valuesOf(m.secrets)) // one that cannot be read is what a backup is for
	for _, s := range m.secrets {
		entry, err := s.entry(c)
		if err == nil {
			err = checkValue(entry.Restrictions, s.Value)
		}
		if err != nil {
			return e, fmt.Errorf("%s: %w", s.Name, err)
		}
		current, stored := c.Entry(s.id())
		// Adding the mark replaces nothing.
		if stored && same[s.id()] && current.WithMark(entry.Production, false).Equal(entry.Restrictions) {
			if entry.Production && !current.Production && !current.Cleared {
				e.marks = append(e.marks, s.id())
			}
			continue
		}
		if stored {
			e.revokes.Secrets, replaced = append(e.revokes.Secrets, s.id()), append(replaced, labelOf(current))
		}
		e.puts, labels = append(e.puts, s), append(labels, entry.Label())
	}
	e.Question, e.harmless = m.verb+" "+approval.Count(len(e.puts), "secret")+" from "+m.source+"?", replaced == nil && m.words == nil
	if e.puts == nil && e.marks != nil {
		e.Question = "Mark " + approval.Count(len(e.marks), "secret") + " of " + m.source + " as production?"
	}
	if replaced != nil && a.keeper.HasKey(c) {
		e.Warnings = append(e.Warnings, "These are replaced, and their present values will be lost:")
	} else if replaced != nil {
		e.Warnings = append(e.Warnings, "These are stored already. If one differs, you are asked again:")
	}
	if replaced != nil {
		e.SetSubjectList("secrets", replaced)
	}
	if m.words != nil {
		m.words(&e.Request)
	}
	e.records = []audit.Record{{Event: audit.Set, Secrets: labels[:min(len(labels), plan.MaxSecrets)], Detail: fmt.Sprintf("from %s; %d replaced", m.source, len(replaced))}}
	return e, nil
}

// labelOf names a secret in a prompt that changes or exports it.
func labelOf(e secrets.Entry) string {
	if e.IsProduction() {
		return e.Label() + " [PRODUCTION]"
	}
	return e.Label()
}
