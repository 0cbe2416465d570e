package keeper

import (
	"context"
	"slices"

	"keygrant/secrets"
)

// Mark gives the production mark to the secrets with those IDs, and to any others that need it. That only adds a
// restriction, so it needs no Approval. record is called before the change is committed. Mark returns secrets.ErrChanged
// if c is out of date, and it never signs a store that was tampered with.
func (k *Keeper) Mark(ctx context.Context, c *secrets.Catalog, ids []string, record func(gained []secrets.Entry) error) error {
	key, err := k.keyOf(c)
	if err != nil {
		return err
	}
	return k.store.Change(ctx, key, func(d *secrets.Draft) error {
		if !d.Before().IsSame(c) {
			return secrets.ErrChanged
		}
		if err := k.store.Verify(ctx, d.Before()); err != nil {
			return err
		}
		gained, err := d.Mark(ctx, ids)
		if err != nil {
			return err
		}
		return record(gained)
	})
}

// MatchMarked reports, for each ID, whether a production secret has exactly that value. While the home is locked, nothing matches.
func (k *Keeper) MatchMarked(ctx context.Context, c *secrets.Catalog, values Values) map[string]bool {
	if len(values) == 0 {
		return nil
	}
	entries := slices.DeleteFunc(c.Entries(), func(e secrets.Entry) bool { return !e.IsProduction() })
	stored, _ := k.decryptForCompare(ctx, c, entries)
	marked, matches := map[string]bool{}, map[string]bool{}
	for _, value := range stored {
		marked[string(value)] = true
	}
	for id, value := range values {
		matches[id] = marked[string(value)]
	}
	return matches
}
