package broker

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/marks"
	"keygrant/broker/internal/plan"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// mark gives the production mark to the secrets of c with those IDs, and upgrades a store that predates the mark.
func (b *Broker) mark(ctx context.Context, c *secrets.Catalog, ids []string) error {
	var revoked []string
	err := b.gate.Keeper.Mark(ctx, c, append(ids, marks.ForUpgrade(c)...), func(gained []secrets.Entry) error {
		revoked = marks.Revoked(c, gained)
		records := marks.Records(gained)
		for i := range records {
			records[i].Asker = b.gate.AskedBy()
		}
		return b.gate.Log.Append(records...)
	})
	if err != nil || revoked == nil {
		return err
	}
	// Every process reads the file. A call to this one would wait for the command that is being started.
	return b.gate.Grants.Write(ctx, control.Revocation{Secrets: revoked})
}

// markPlanned marks what the command gets through a file for production, if the key is at hand.
// Like any change, that erases the kept values that have expired, so it is also made just for them.
// It returns secrets.ErrChanged if catalog is out of date now.
func (b *Broker) markPlanned(ctx context.Context, catalog *secrets.Catalog, p *plan.Plan) error {
	var ids []string
	for _, binding := range p.Bindings {
		entry, isStored := catalog.Entry(binding.Entry.ID())
		if isStored && binding.ViaProduction && !entry.IsProduction() {
			ids = append(ids, entry.ID())
		}
	}
	isDue := ids != nil || !catalog.HasMarks() || catalog.HasExpired()
	if !isDue || !b.gate.Keeper.HasKey(catalog) {
		return nil
	}
	err := b.mark(ctx, catalog, ids)
	switch {
	case err == nil, errors.Is(err, secrets.ErrChanged):
		return secrets.ErrChanged
	case ids == nil:
		return nil // a store that cannot be upgraded still opens, and gives no pass
	}
	return fmt.Errorf("cannot mark a secret as production: %w", err)
}

// markProject marks what the project's files give to production, so that a pass can go by the marks alone.
// With any error, no pass may be offered. It is secrets.ErrChanged if the command must be planned again.
func (b *Broker) markProject(ctx context.Context, p *plan.Plan) error {
	ids, unread := marks.InProject(p.Catalog, p.Place.Project)
	switch {
	case ids == nil && p.Catalog.HasMarks() && unread == nil:
		return nil
	case ids == nil && unread != nil:
		return fmt.Errorf("cannot tell which secrets are for production: %w", unread)
	case !b.gate.Keeper.HasKey(p.Catalog):
		return errors.New("secrets for production have yet to be marked, which takes the passphrase")
	}
	if err := b.mark(ctx, p.Catalog, ids); err != nil {
		return fmt.Errorf("cannot mark the secrets for production: %w", err)
	}
	return secrets.ErrChanged
}

// upgradeUnlocked upgrades a store whose passphrase this process was given. A server that
// is only ever answered by `keygrant approve` has no key with which to do so itself.
func (b *Broker) upgradeUnlocked(ctx context.Context) {
	c, err := b.gate.Store.Catalog()
	if err != nil || c.HasMarks() {
		return
	}
	if c.HasPassphrase() && b.gate.Keeper.HasKey(c) {
		_ = b.mark(ctx, c, nil) // the next process tries again
	}
}
