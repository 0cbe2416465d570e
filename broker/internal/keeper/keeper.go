// Package keeper holds a home's key. No other package has it, so every way to a decrypted value is here:
//
//   - approval.go has the functions that need an [Approval]. Only [Keeper.Open] returns values.
//   - compare.go has those that decrypt but return no value, and keeps the fingerprints up to date.
//   - marks.go has the only change that needs no approval: adding the production mark.
//   - This file loads, keeps and drops the key, and signs with it.
//
// A home is locked if its key needs a passphrase that this process has not been given.
package keeper

import (
	"context"
	"errors"
	"os"
	"sync"

	"keygrant/internal/approval"
	"keygrant/internal/sys/proc"
	"keygrant/secrets"
)

// ErrLocked means that the key needs a passphrase, which was not given or was revoked.
var ErrLocked = errors.New("the key was revoked during the request: try again")

// A Keeper keeps the home's key once this process has it.
type Keeper struct {
	store *secrets.Store
	// revokedAll returns a token that changes with each `revoke --all`.
	revokedAll func() (string, error)

	mu  sync.Mutex
	key *secrets.Key
	// unlockedAt is the revokedAll token from when a passphrase unlocked the key, or nil if none did.
	unlockedAt *string
	proof      []byte
}

// New returns a Keeper, and the only Issuer whose Approvals it accepts.
func New(store *secrets.Store, revokedAll func() (string, error)) (*Keeper, Issuer) {
	k := &Keeper{store: store, revokedAll: revokedAll}
	return k, Issuer{k}
}

func (k *Keeper) keyOf(c *secrets.Catalog) (*secrets.Key, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unlockedAt != nil {
		if now, err := k.revokedAll(); err != nil || now != *k.unlockedAt {
			k.setKey(nil, nil)
		}
	}
	if k.key.Matches(c) {
		return k.key, nil
	}
	if !c.Exists() || c.HasPassphrase() {
		return nil, ErrLocked
	}
	key, err := c.Key("")
	if err == nil {
		k.setKey(key, nil)
	}
	return key, err
}

func (k *Keeper) setKey(key *secrets.Key, unlockedAt *string) {
	k.key, k.unlockedAt = key, unlockedAt
	if key != nil {
		proc.Shield()
		k.proof = key.Sign(identityStatement(os.Getpid()))
	}
}

// keepUntilRevoked keeps a key until the next `revoke --all`.
func (k *Keeper) keepUntilRevoked(key *secrets.Key, err error) error {
	if err != nil {
		return err
	}
	now, err := k.revokedAll()
	if err == nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.setKey(key, &now)
	}
	return err
}

// HasKey reports whether the key is available without asking for a passphrase.
func (k *Keeper) HasKey(c *secrets.Catalog) bool {
	_, err := k.keyOf(c)
	return !errors.Is(err, ErrLocked)
}

// Create sets up an empty home, and keeps its key.
func (k *Keeper) Create(ctx context.Context, place secrets.Storage, passphrase string) error {
	key, err := k.store.Create(ctx, place, passphrase)
	if passphrase == "" {
		return err
	}
	return k.keepUntilRevoked(key, err)
}

// TakeKey keeps the key that ShareKey returned in another process.
func (k *Keeper) TakeKey(c *secrets.Catalog, text string) error {
	return k.keepUntilRevoked(c.ImportKey(text))
}

// Drop forgets the key.
func (k *Keeper) Drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.setKey(nil, nil)
}

// Lock returns a Lock with which a channel can check the passphrase, or nil if the home has none.
func (k *Keeper) Lock(c *secrets.Catalog) approval.Lock {
	if !c.HasPassphrase() {
		return nil
	}
	return lock{k, c}
}

type lock struct {
	keeper  *Keeper
	catalog *secrets.Catalog
}

func (l lock) IsOpen() bool { return l.keeper.HasKey(l.catalog) }

func (l lock) Open(passphrase string) error {
	err := l.keeper.keepUntilRevoked(l.catalog.Key(passphrase))
	if errors.Is(err, secrets.ErrWrongPassphrase) {
		return approval.ErrWrongPassphrase
	}
	return err
}

// A process shields its memory before it holds the key or a value. That is permanent, because freed memory is not wiped.
// Other processes can then no longer see which program it runs. So it keeps an identity proof: a statement that it is
// keygrant, signed with the home's key.
