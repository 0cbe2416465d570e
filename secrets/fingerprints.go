package secrets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"keygrant/internal/redact"
)

// The fingerprint file is derived from the store. It is written after the store, under the store's lock. It is signed,
// and stamped with the ID of the store's signature. So a crash, an edit and a missing file are all detected in the same
// way, and the next process that has the key rebuilds the file.
//
// A stored value's source is its item. Fetched values and values left in plain text have no item. So a rebuilt file
// lacks them until they are fetched or imported again.

// Fingerprints returns the home's fingerprints, which recognise stored values without the key. They are reloaded when
// the store changes.
func (s *Store) Fingerprints() *redact.Fingerprints {
	s.fingerprintsOnce.Do(func() { s.fingerprints = redact.HomeFingerprints(s.home) })
	return s.fingerprints
}

func fingerprintStatement(hash []byte) string { return "fingerprints " + string(hash) }

// ErrIncomplete means that some stored values may not be recognised.
var ErrIncomplete = errors.New("the fingerprints of stored values are missing, out of date or edited")

// CheckFingerprints returns an error unless the file is the one that keygrant wrote for c. It needs no key.
func (s *Store) CheckFingerprints(c *Catalog) error {
	seal, err := s.Fingerprints().Seal()
	if err != nil || !c.Exists() {
		return err
	}
	if seal.Stamp != c.doc.Signature.ID || !c.VerifySignature(fingerprintStatement(seal.Hash), seal.Signature) {
		return ErrIncomplete
	}
	return nil
}

// FetchedValue describes, for AddFingerprints, a value from an entry's password manager or command.
func FetchedValue(e Entry, value []byte) redact.KnownValue {
	return redact.KnownValue{Name: e.Name, Source: "from " + strconv.Quote(e.From), Value: value}
}

// PlainTextValue describes, for AddFingerprints, a secret that stays in a file in plain text.
func PlainTextValue(path, name string, value []byte) redact.KnownValue {
	return redact.KnownValue{Name: name, Source: "in " + strconv.Quote(path), Unstored: true, Value: value}
}

// AddFingerprints brings the file up to date, and adds the values in more. It never asks to unlock the keychain. If
// there is nothing to do, it takes no lock and does not touch the keychain.
func (s *Store) AddFingerprints(ctx context.Context, c *Catalog, key *Key, more []redact.KnownValue) error {
	isKnown := func(v redact.KnownValue) bool { return !s.Fingerprints().Lacks(v) }
	if s.CheckFingerprints(c) == nil && len(slices.DeleteFunc(slices.Clone(more), isKnown)) == 0 {
		return nil
	}
	ctx = context.WithValue(ctx, noUnlockKey{}, true)
	return s.locked(ctx, func(now *Catalog) error {
		if !key.Matches(now) {
			return ErrChanged
		}
		// An edited store.json must not decide what is no longer masked.
		if err := s.Verify(ctx, now); err != nil {
			return err
		}
		if s.CheckFingerprints(now) == nil {
			more = slices.DeleteFunc(slices.Clone(more), isKnown)
		}
		return s.writeFingerprints(ctx, fingerprintUpdate{before: now, after: now, key: key, more: more})
	})
}

// A fingerprintUpdate describes a change of the store that the fingerprint file must follow.
type fingerprintUpdate struct {
	before, after *Catalog
	key           *Key
	// known has values that need not be read from the keychain, by their secrets' IDs.
	known map[string][]byte
	more  []redact.KnownValue
}

// writeFingerprints rewrites the file. It decrypts only the values that the file lacks.
func (s *Store) writeFingerprints(ctx context.Context, u fingerprintUpdate) error {
	var old []redact.KnownValue
	if seal, _ := s.Fingerprints().Seal(); u.before.VerifySignature(fingerprintStatement(seal.Hash), seal.Signature) {
		old = s.Fingerprints().Values()
	}
	items, quota := u.after.fingerprintSources()
	for _, v := range u.more {
		quota[v.Source]--
	}
	stays := make([]bool, len(old))
	for i, v := range slices.Backward(old) {
		_, isStored := items[v.Source]
		remaining := quota[v.Source]
		if v.Unstored {
			remaining += maxPerFile
		}
		stays[i] = isStored || remaining > 0
		quota[v.Source]--
		delete(items, v.Source)
	}
	added, err := s.openForFingerprints(ctx, u, items)
	if err != nil {
		return err
	}
	sign := func(hash []byte) []byte { return u.key.Sign(fingerprintStatement(hash)) }
	return s.Fingerprints().Rewrite(stays, append(added, u.more...), u.after.doc.Signature.ID, sign)
}

// maxPerFile is how many plain-text values of one file are recognised.
const maxPerFile = 1000

// A storedValue is a current or earlier value's name, and the entry that opens it.
type storedValue struct {
	name   string
	sealed Entry
}

// fingerprintSources returns the stored values by item ID, and how many fetched values each reference may have.
func (c *Catalog) fingerprintSources() (items map[string]storedValue, quota map[string]int) {
	items, quota = map[string]storedValue{}, map[string]int{}
	add := func(e, sealed Entry) {
		if e.From != "" { // what is stored is only a reference
			quota[FetchedValue(e, nil).Source] = MaxKept
		} else {
			items[e.Item.ID] = storedValue{e.Name, sealed}
		}
	}
	for e := range c.All() {
		add(e, e)
	}
	for id := range c.doc.History {
		for _, kept := range c.Kept(id) {
			add(*kept.Entry, kept.Sealed())
		}
	}
	return items, quota
}

// openForFingerprints decrypts the items. It skips a value that is gone or damaged.
func (s *Store) openForFingerprints(ctx context.Context, u fingerprintUpdate, items map[string]storedValue) ([]redact.KnownValue, error) {
	var opened []redact.KnownValue
	var unread []Entry
	for _, id := range slices.Sorted(maps.Keys(items)) {
		if value, ok := u.known[items[id].sealed.ID()]; ok {
			opened = append(opened, redact.KnownValue{Name: items[id].name, Source: id, Value: value})
		} else {
			unread = append(unread, items[id].sealed)
		}
	}
	if unread == nil {
		return opened, nil
	}
	all, _, err := s.FetchAvailable(ctx, u.after, unread)
	for _, sealed := range all {
		if value, err := u.key.Open(sealed); err == nil {
			opened = append(opened, redact.KnownValue{Name: items[sealed.Item.ID].name, Source: sealed.Item.ID, Value: value})
		}
	}
	return opened, err
}
