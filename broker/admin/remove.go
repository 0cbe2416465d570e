package admin

import (
	"context"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/secrets"
)

// Remove is the Change that removes the secrets with these addresses, as seen from Dir.
type Remove struct {
	Dir       string
	Addresses []string
	// Purge erases their values and history. It also works on a secret that was removed before.
	Purge bool
	// Configs are searched for references, besides env files.
	Configs []string
}

func (r Remove) prepare(ctx context.Context, a *Admin, result *Result) (ch change, err error) {
	place, err := a.attachIfAddressed(ctx, Where{Dir: r.Dir, WithRemoved: r.Purge}, approval.Caller{}, r.Addresses...)
	if err != nil {
		return ch, err
	}
	known := place
	known.Catalog = r.searchable(place.Catalog)
	var entries []secrets.Entry

	for _, address := range r.Addresses {
		entry, err := known.FindOwn(address)
		if err != nil {
			return ch, err
		}
		entries = append(entries, entry)
		result.Removed = append(result.Removed, listingOf(place, entry))
	}
	uses := a.usesOf(place, entries...).byID
	for _, entry := range entries {
		result.Referrers = append(result.Referrers, referenceLocations(entry, uses[entry.ID()], r.Configs)...)
	}
	ch.title = "keygrant rm " + strings.Join(r.Addresses, " ")
	ch.plan = func(c *secrets.Catalog) (e edit, err error) {
		c = r.searchable(c)
		for i, entry := range entries {
			if _, stored := c.Entry(entry.ID()); !stored {
				return e, &plan.MissingError{Addresses: r.Addresses[i : i+1]}
			}
			e.removes = append(e.removes, entry.ID())
		}
		e.purge, e.Question = r.Purge, "Remove "+strings.Join(mapped(entries, labelOf), ", ")+" from keygrant?"
		e.AddFindings(referenceWarnings(result.Referrers))
		return e, nil
	}
	return ch, nil
}

func (r Remove) searchable(c *secrets.Catalog) *secrets.Catalog {
	if r.Purge {
		return c.WithRemoved()
	}
	return c
}
