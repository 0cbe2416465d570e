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
	// values caches the values that the draft has stored or read, by ID. newValues has the IDs given to Put.
	values    map[string][]byte
	newValues map[string]bool
	// oldKey opens what was stored before. purged has the IDs given to Purge, and putBack those given to PutBack.
	oldKey          *Key
	purged, putBack map[string]bool
	// hasNewRecoveryKey is set if every recovery copy must be made again.
	hasNewRecoveryKey bool
}

// Create sets up an empty store. It returns ErrChanged if another process was first. InFiles needs a passphrase,
// because the key is in the same directory as the values.
func (s *Store) Create(ctx context.Context, storage Storage, passphrase string) (*Key, error) {
	var key *Key
	err := s.locked(ctx, func(c *Catalog) (err error) {
		if c.Exists() {
			return ErrChanged
		}
		d := s.draft(c, nil)
		d.doc.Storage = storage
		d.doc.contents = d.doc.emptied(newID())
		if key, err = d.doc.setNewKey(passphrase); err != nil {
			return err
		}
		d.key = key
		return d.commit(ctx)
	})
	return key, err
}

// Change calls edit under the store's lock, and commits all of its changes or none. It returns ErrChanged if key is no
// longer the home's key.
func (s *Store) Change(ctx context.Context, key *Key, edit func(*Draft) error) error {
	return s.locked(ctx, func(c *Catalog) error {
		if !key.Matches(c) {
			return ErrChanged
		}
		d := s.draft(c, key)
		// Verify caches its result, and the keychain may have been reset while a server was running.
		if err := s.checkLost(ctx, c); err != nil {
			return err
		}
		if err := s.Verify(ctx, c); errors.Is(err, ErrTampered) {
			d.RemoveRecord(recoveryRecord) // an attacker may have put it there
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
		store: s, before: c, doc: c.doc, key: key, oldKey: key,
		staged: map[item][]byte{}, values: map[string][]byte{},
		newValues: map[string]bool{}, purged: map[string]bool{}, putBack: map[string]bool{},
	}
	d.doc.Secrets, d.doc.Records = cloneMap(c.doc.Secrets), cloneMap(c.doc.Records)
	d.doc.History, d.doc.Projects = cloneMap(c.doc.History), cloneMap(c.doc.Projects)
	return d
}

// cloneMap is maps.Clone, but never returns nil.
func cloneMap[V any](m map[string]V) map[string]V { return maps.Collect(maps.All(m)) }

// Before returns the store as it was when the draft began. No other process can change it until the draft is committed
// or dropped.
func (d *Draft) Before() *Catalog { return d.before }

func (d *Draft) stage(data []byte) item {
	it := newItem(len(data))
	d.staged[it] = data
	return it
}

// stageValue encrypts a value for entry, and stages it to be written at the commit.
func (d *Draft) stageValue(entry Entry, value []byte) (item, error) {
	data, err := d.key.seal(entry, value)
	return d.stage(data), err
}

// Put stores value as the secret that entry describes.
func (d *Draft) Put(entry Entry, value []byte) error {
	d.newValues[entry.ID()], entry.Cleared = true, false
	return d.Keep(entry, value)
}

// Keep is like Put, for a value that the secret already has. Mark does not check that value again.
func (d *Draft) Keep(entry Entry, value []byte) (err error) {
	if len(value) > MaxValue {
		return fmt.Errorf("the value of %s is over the limit of %d KiB", entry.Name, MaxValue>>10)
	}
	delete(d.staged, d.doc.Secrets[entry.ID()].Item)
	entry.Live = false
	entry.Item, err = d.stageValue(entry, value)
	d.doc.Secrets[entry.ID()], d.values[entry.ID()] = entry, value
	return err
}

// Remove removes a secret. Its value goes into the history: see history.go.
func (d *Draft) Remove(id string) { delete(d.doc.Secrets, id) }

// Rekey encrypts everything to a new key, which the passphrase protects unless it is empty. Afterwards the old key
// opens none of this home's items. Call it before any Put.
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

// sign signs the draft, and updates its recovery copies and fallbacks.
func (d *Draft) sign(ctx context.Context) (err error) {
	var fallbackKey []byte
	if d.doc.Storage == InKeychain {
		if fallbackKey, err = d.takeOwnership(ctx); err != nil {
			return err
		}
	}
	signed, err := d.doc.signedBytes()
	if err != nil {
		return err
	}
	d.doc.Signature = d.stage(ed25519.Sign(d.key.signer, signed))
	if err := d.updateRecoveryCopies(ctx); err != nil || fallbackKey == nil {
		return err
	}
	return d.updateFallbacks(fallbackKey)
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
	case "": // write the path note first, or that of an earlier home here would make this one look edited
		if err := d.store.notePath(ctx, &d.doc); err != nil {
			return err
		}
	case d.doc.ID:
		old.Garbage = slices.AppendSeq(slices.Clone(old.Garbage), maps.Keys(d.staged))
		if err := d.store.write(old); err != nil {
			return err
		}
		// The signature is removed first. That tells a copy of this home to read its fallbacks.
		d.doc.Garbage = append(old.live(), old.Garbage...)
	}
	if err := items.write(ctx, d.staged); err != nil {
		if errors.Is(err, errFull) {
			// Remove them now, or the next change would not fit either.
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
	// The change is committed. If a step below fails, the next change repeats it.
	ctx = context.WithoutCancel(ctx)
	_ = d.store.notePath(ctx, &d.doc)
	_ = d.store.writeFingerprints(ctx, fingerprintUpdate{before: d.before, after: &Catalog{doc: d.doc}, key: d.key, known: d.values})
	if len(d.doc.Garbage) > 0 && items.remove(ctx, d.doc.Garbage) == nil {
		d.doc.Garbage = nil
		_ = d.store.write(d.doc)
	}
	return nil
}
