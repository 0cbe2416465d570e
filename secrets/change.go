package secrets

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"keygrant/internal/sys/disk"
)

// A Draft is a change to the store that has not been committed.
type Draft struct {
	store  *Store
	before *Catalog
	doc    document
	key    *Key
	staged map[item][]byte
	// values holds, by ID, those that the draft has stored or read. arrived has the IDs that were Put.
	values  map[string][]byte
	arrived map[string]bool
	// keyBefore opens what was stored before. unkept has the IDs whose old values are not to be kept, and putBack those that were PutBack.
	keyBefore       *Key
	unkept, putBack map[string]bool
	// hasNewRecoveryKey is set if every recovery copy is to be made anew.
	hasNewRecoveryKey bool
}

// Create sets up an empty store, unless another process just has. Values in
// files need a passphrase, since the key lies beside them.
func (s *Store) Create(ctx context.Context, place Storage, passphrase string) (*Key, error) {
	var key *Key
	err := s.locked(ctx, func(c *Catalog) (err error) {
		if c.Exists() {
			return ErrChanged
		}
		d := s.draft(c, nil)
		d.doc.Storage = place
		d.doc.contents = d.doc.emptied(newID())
		if key, err = d.doc.setNewKey(passphrase); err != nil {
			return err
		}
		d.key = key
		return d.commit(ctx)
	})
	return key, err
}

// Change commits all that edit does to the draft, or none of it. It returns
// ErrChanged if key is no longer the home's.
func (s *Store) Change(ctx context.Context, key *Key, edit func(*Draft) error) error {
	return s.locked(ctx, func(c *Catalog) error {
		if !key.Matches(c) {
			return ErrChanged
		}
		d := s.draft(c, key)
		// Verify remembers, and the keychain may have been reset under a running server.
		if err := s.checkLost(ctx, c); err != nil {
			return err
		}
		if err := s.Verify(ctx, c); errors.Is(err, ErrTampered) {
			d.RemoveRecord(recoveryRecord) // it may be anybody's
		} else if err != nil {
			return err
		}
		if err := edit(d); err != nil {
			return err
		}
		return d.commit(ctx)
	})
}

func (s *Store) locked(ctx context.Context, do func(*Catalog) error) error {
	unlock, err := disk.Lock(ctx, s.path("store.lock"), time.Minute)
	if err != nil {
		return err
	}
	defer unlock()
	c, err := s.Catalog()
	if err != nil {
		return err
	}
	return do(c)
}

func (s *Store) draft(c *Catalog, key *Key) *Draft {
	d := &Draft{
		store: s, before: c, doc: c.doc, key: key, keyBefore: key,
		staged: map[item][]byte{}, values: map[string][]byte{},
		arrived: map[string]bool{}, unkept: map[string]bool{}, putBack: map[string]bool{},
	}
	d.doc.Secrets, d.doc.Records = editable(c.doc.Secrets), editable(c.doc.Records)
	d.doc.History, d.doc.Projects = editable(c.doc.History), editable(c.doc.Projects)
	return d
}

// editable is maps.Clone, but never returns nil.
func editable[V any](m map[string]V) map[string]V { return maps.Collect(maps.All(m)) }

// Before returns the store that the draft changes. No other process can change
// it until the draft is committed or dropped.
func (d *Draft) Before() *Catalog { return d.before }

func (d *Draft) stage(data []byte) item {
	it := newItem(len(data))
	d.staged[it] = data
	return it
}

// seal encrypts a value as entry's, and stages it.
func (d *Draft) seal(entry Entry, value []byte) (item, error) {
	data, err := d.key.seal(entry, value)
	return d.stage(data), err
}

// Put stores value as the secret that entry describes.
func (d *Draft) Put(entry Entry, value []byte) error {
	d.arrived[entry.ID()], entry.Cleared = true, false
	return d.Keep(entry, value)
}

// Keep is Put for the value that the secret has already, which Mark does not judge again.
func (d *Draft) Keep(entry Entry, value []byte) (err error) {
	if len(value) > MaxValue {
		return fmt.Errorf("the value of %s is over the limit of %d KiB", entry.Name, MaxValue>>10)
	}
	delete(d.staged, d.doc.Secrets[entry.ID()].Item)
	entry.Live = false
	entry.Item, err = d.seal(entry, value)
	d.doc.Secrets[entry.ID()], d.values[entry.ID()] = entry, value
	return err
}

// Remove removes a secret. Its value is kept, as one that Put replaces is: see history.go.
func (d *Draft) Remove(id string) { delete(d.doc.Secrets, id) }

// Rekey encrypts everything to a new key, kept under the passphrase unless it is
// empty. The old key opens none of this home's items then. It must come before any Put.
func (d *Draft) Rekey(ctx context.Context, passphrase string) error {
	all, err := d.store.Fetch(ctx, d.before, slices.Collect(maps.Values(d.doc.Secrets)))
	if err != nil {
		return err
	}
	old := d.key
	if d.key, err = d.doc.setNewKey(passphrase); err != nil {
		return err
	}
	for _, sealed := range all {
		value, err := old.Open(sealed)
		if err != nil {
			return err
		}
		if err := d.Keep(sealed.Entry, value); err != nil {
			return err
		}
	}
	return d.rekeyRecords(ctx, old)
}

// sign completes the draft's document and items.
func (d *Draft) sign(ctx context.Context) (err error) {
	var spareKey []byte
	if d.doc.Storage == InKeychain {
		if spareKey, err = d.takeOwnership(ctx); err != nil {
			return err
		}
	}
	signed, err := d.doc.signedBytes()
	if err != nil {
		return err
	}
	d.doc.Seal = d.stage(ed25519.Sign(d.key.signer, signed))
	if err := d.keepRecoveryCopies(ctx); err != nil || spareKey == nil {
		return err
	}
	return d.keepSpares(spareKey)
}

func (d *Draft) commit(ctx context.Context) error {
	if err := d.updateHistory(ctx); err != nil {
		return err
	}
	d.doc.dropUnusedProjects()
	if err := d.sign(ctx); err != nil {
		return err
	}
	items := d.store.itemsOf(&d.doc)

	switch old := d.before.doc; old.ID {
	case "": // a new home must never be seen with the note of one that was here before
		if err := d.store.notePath(ctx, &d.doc); err != nil {
			return err
		}
	case d.doc.ID:
		old.Garbage = slices.AppendSeq(slices.Clone(old.Garbage), maps.Keys(d.staged))
		if err := d.store.write(old); err != nil {
			return err
		}
		// The seal goes first, which tells a copy to read its spares.
		d.doc.Garbage = append(old.live(), old.Garbage...)
	}
	if err := items.write(ctx, d.staged); err != nil {
		if errors.Is(err, errFull) {
			// Left for the next change to clear, these would keep that one from fitting too.
			_ = items.remove(ctx, slices.Collect(maps.Keys(d.staged)))
		}
		return err
	}
	live := map[string]bool{}
	for _, it := range d.doc.live() {
		live[it.ID] = true
	}
	d.doc.Garbage = slices.DeleteFunc(d.doc.Garbage, func(it item) bool { return live[it.ID] })
	if err := d.store.write(d.doc); err != nil {
		return err
	}
	// The change has happened. What cannot be noted or cleared now is left for the next one.
	ctx = context.WithoutCancel(ctx)
	_ = d.store.notePath(ctx, &d.doc)
	_ = d.store.writeFingerprints(ctx, printUpdate{before: d.before, after: &Catalog{doc: d.doc}, key: d.key, atHand: d.values})
	if len(d.doc.Garbage) > 0 && items.remove(ctx, d.doc.Garbage) == nil {
		d.doc.Garbage = nil
		_ = d.store.write(d.doc)
	}
	return nil
}
