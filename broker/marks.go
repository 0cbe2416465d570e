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

// mark gives the production mark to the secrets with those IDs. It also upgrades a store that is older than the mark.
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
	// Only write the file, which every process reads. A call to this process would wait for the command that is starting.
	return b.gate.Grants.WriteRevocation(ctx, control.Revocation{Secrets: revoked})
}

// markPlanned marks the secrets that the command gets through a production env file, if the key is available. Every change
// to the store also erases expired earlier values, so it runs when there are any of those too. It returns
// secrets.ErrChanged if catalog is now out of date.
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
		return nil // a store that cannot be upgraded still works, but offers no pass
	}
	return fmt.Errorf("cannot mark a secret as production: %w", err)
}

// markProject marks the secrets that the project's production files refer to, so that a pass can rely on the marks. After
// any error, no pass may be offered. secrets.ErrChanged means that the command must be planned again.
func (b *Broker) markProject(ctx context.Context, p *plan.Plan) error {
	ids, unread := marks.InProject(p.Catalog, p.Place.Project)
	switch {
	case ids == nil && p.Catalog.HasMarks() && unread == nil:
		return nil
	case ids == nil && unread != nil:
		return fmt.Errorf("cannot tell which secrets are for production: %w", unread)
	case !b.gate.Keeper.HasKey(p.Catalog):
		return errors.New("some production secrets are not marked yet, and marking them needs the passphrase")
	}
	if err := b.mark(ctx, p.Catalog, ids); err != nil {
		return fmt.Errorf("cannot mark the production secrets: %w", err)
	}
	return secrets.ErrChanged
}

// upgradeUnlocked upgrades the store if this process was given its passphrase. A server that is only answered through
// `keygrant approve` never has the key, and so cannot upgrade it.
func (b *Broker) upgradeUnlocked(ctx context.Context) {
	c, err := b.gate.Store.Catalog()
	if err != nil || c.HasMarks() {
		return
	}
	if c.HasPassphrase() && b.gate.Keeper.HasKey(c) {
		_ = b.mark(ctx, c, nil) // the next process tries again
	}
}
