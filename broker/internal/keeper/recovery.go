package keeper

import (
	"context"

	"keygrant/secrets"
)

// SetRecoveryKey makes a recovery key and gives its text to show. The key comes into force only if show returns nil.
func (k *Keeper) SetRecoveryKey(ctx context.Context, a *Approval, show func(text string) error) error {
	key, err := k.keyFor(a, SetRecoveryKey)
	if err != nil {
		return err
	}
	recovery, err := secrets.NewRecoveryKey()
	if err != nil {
		return err
	}
	if err := show(recovery.Text()); err != nil {
		return err
	}
	return k.store.Change(ctx, key, func(d *secrets.Draft) error {
		// The file may have been edited while the key was on screen.
		if err := k.store.Verify(ctx, d.Before()); err != nil {
			return err
		}
		return d.SetRecoveryKey(recovery)
	})
}

// StartAgain is [secrets.Store.StartAgain].
func (k *Keeper) StartAgain(ctx context.Context, a *Approval) (kept string, err error) {
	key, err := k.keyFor(a, ChangeStore)
	if err != nil {
		return "", err
	}
	return k.store.StartAgain(ctx, key)
}
