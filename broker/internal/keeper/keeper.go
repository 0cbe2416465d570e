// Package keeper holds a home's key. No other package has it, so every way to a
// decrypted value is here:
//
//   - approval.go has what takes an [Approval]. [Keeper.Open] alone returns values.
//   - compare.go has what decrypts and returns no value.
//   - marks.go has the one change that takes no approval: adding the production mark.
//   - This file has how the key is got, kept and dropped.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"keygrant/internal/approval"
	"keygrant/internal/sys/proc"
	"keygrant/secrets"
)

// ErrLocked means that the key takes a passphrase, which has not been given or was revoked.
var ErrLocked = errors.New("the key was revoked in the meantime: ask again")

// A Keeper keeps the home's key once this process has it.
type Keeper struct {
	store *secrets.Store
	// revokedAll returns a text that changes with each `revoke --all`.
	revokedAll func() (string, error)

	mu  sync.Mutex
	key *secrets.Key
	// unlockedAt is revokedAll as it was when a passphrase opened the key, or nil if none did.
	unlockedAt *string
	voucher    []byte
}

// New returns a Keeper, and the one Issuer whose Approvals it takes.
func New(store *secrets.Store, revokedAll func() (string, error)) (*Keeper, Issuer) {
	k := &Keeper{store: store, revokedAll: revokedAll}
	return k, Issuer{k}
}

func (k *Keeper) keyOf(c *secrets.Catalog) (*secrets.Key, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unlockedAt != nil {
		if now, err := k.revokedAll(); err != nil || now != *k.unlockedAt {
			k.hold(nil, nil)
		}
	}
	if k.key.Fits(c) {
		return k.key, nil
	}
	if !c.Exists() || c.HasPassphrase() {
		return nil, ErrLocked
	}
	key, err := c.Key("")
	if err == nil {
		k.hold(key, nil)
	}
	return key, err
}

func (k *Keeper) hold(key *secrets.Key, unlockedAt *string) {
	k.key, k.unlockedAt = key, unlockedAt
	if key != nil {
		proc.Shield()
		k.voucher = key.Sign(vouching(os.Getpid()))
	}
}

// keep holds a key until `revoke --all`.
func (k *Keeper) keep(key *secrets.Key, err error) error {
	if err != nil {
		return err
	}
	now, err := k.revokedAll()
	if err == nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.hold(key, &now)
	}
	return err
}

// HasKey reports whether the key can be had without a passphrase.
func (k *Keeper) HasKey(c *secrets.Catalog) bool {
	_, err := k.keyOf(c)
	return !errors.Is(err, ErrLocked)
}

// Create sets up an empty home, and keeps its key.
func (k *Keeper) Create(ctx context.Context, place secrets.Place, passphrase string) error {
	key, err := k.store.Create(ctx, place, passphrase)
	if passphrase == "" {
		return err
	}
	return k.keep(key, err)
}

// TakeKey keeps the key that another process's ShareKey gave.
func (k *Keeper) TakeKey(c *secrets.Catalog, text string) error { return k.keep(c.ImportKey(text)) }

// Drop forgets the key.
func (k *Keeper) Drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hold(nil, nil)
}

// Lock returns what lets a channel check the passphrase, or nil if the home has none.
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
	err := l.keeper.keep(l.catalog.Key(passphrase))
	if errors.Is(err, secrets.ErrWrongPassphrase) {
		return approval.ErrWrongPassphrase
	}
	return err
}

// A process shields its memory before it holds the key or a value, and for good,
// as freed memory is not wiped. Its peers can then no longer see which program it
// runs. So it keeps a voucher: a signature, by the home's key, that it is keygrant.

func vouching(pid int) string { return "keygrant is " + proc.Identity(pid) }

// Vouch returns a voucher for another process.
func (k *Keeper) Vouch(c *secrets.Catalog, pid int) ([]byte, error) { return k.sign(c, vouching(pid)) }

// IsVoucher reports whether voucher is the one for pid.
func IsVoucher(c *secrets.Catalog, pid int, voucher []byte) bool {
	return c.Signed(vouching(pid), voucher)
}

// TakeVoucher shields this process, which is about to be sent values or the key.
func (k *Keeper) TakeVoucher(c *secrets.Catalog, voucher []byte) error {
	if !IsVoucher(c, os.Getpid(), voucher) {
		return errors.New("the voucher was not signed with this home's key")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	proc.Shield()
	k.voucher = voucher
	return nil
}

// Voucher returns this process's voucher, if it has one.
func (k *Keeper) Voucher() []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.voucher
}

func seeing(subject, state string) string { return fmt.Sprintf("seen 1 %q %q", subject, state) }

// SignSeen signs that a person has approved a host, script or setting in some state.
func (k *Keeper) SignSeen(c *secrets.Catalog, subject, state string) ([]byte, error) {
	return k.sign(c, seeing(subject, state))
}

// IsSeen reports whether signature came from SignSeen.
func IsSeen(c *secrets.Catalog, subject, state string, signature []byte) bool {
	return c.Signed(seeing(subject, state), signature)
}

func (k *Keeper) sign(c *secrets.Catalog, statement string) ([]byte, error) {
	key, err := k.keyOf(c)
	if err != nil {
		return nil, err
	}
	return key.Sign(statement), nil
}
