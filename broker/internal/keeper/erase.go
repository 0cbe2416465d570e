package keeper

import (
	"context"

	"keygrant/secrets"
)

// StartAgain is [secrets.Store.StartAgain].
func (k *Keeper) StartAgain(ctx context.Context, a *Approval) (kept string, err error) {
	key, err := k.keyFor(a, ChangeStore)
	if err != nil {
		return "", err
	}
	return k.store.StartAgain(ctx, key)
}

// Erase is [secrets.Store.Erase], under an Approval to change the store.
func (k *Keeper) Erase(ctx context.Context, a *Approval, c *secrets.Catalog) (leftIn string, err error) {
	if _, err := k.keyFor(a, ChangeStore); err != nil {
		return "", err
	}
	return k.store.Erase(ctx, c)
}
