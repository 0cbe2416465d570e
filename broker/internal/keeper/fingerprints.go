package keeper

import (
	"context"

	"keygrant/internal/redact"
	"keygrant/secrets"
)

// UpdateFingerprints makes the home's fingerprints complete, and adds those of more, if the key is at hand.
// It only has more masked, so it takes no Approval. It returns an error if they are not complete afterwards.
func (k *Keeper) UpdateFingerprints(ctx context.Context, more ...redact.KnownValue) error {
	return k.store.Settled(func(c *secrets.Catalog) error {
		incomplete := k.store.CheckFingerprints(c)
		if incomplete == nil && len(more) == 0 || !k.HasKey(c) {
			return incomplete
		}
		key, err := k.keyOf(c)
		if err != nil {
			return err
		}
		return k.store.AddFingerprints(ctx, c, key, more)
	})
}

// fetched returns the values that came from outside the store.
func (s *Sealed) fetched() (values []redact.KnownValue) {
	for _, entry := range s.use.Entries {
		if value := s.fromManagers[entry.ID()]; value != nil {
			values = append(values, secrets.FetchedValue(entry, value))
		}
	}
	return values
}

// RecognizeFetched is UpdateFingerprints for after an Allow, which may have brought the key and fetched values.
func (k *Keeper) RecognizeFetched(ctx context.Context, sealed *Sealed) {
	_ = k.UpdateFingerprints(ctx, sealed.fetched()...) // doctor reports a file that stays incomplete
}
