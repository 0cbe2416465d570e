package secrets

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"
)

// The limits of one secret's history.
const (
	// KeptDays is how long a replaced or removed value can be brought back. MaxKept is how many are kept.
	KeptDays = 30
	MaxKept  = 20
	// maxEarlier is how many earlier values are remembered by their digests.
	maxEarlier = 100
)

// An EarlierValue is a value that a secret had before.
type EarlierValue struct {
	// Digest identifies the value for as long as the secret is stored. Its HMAC key is in an item, so store.json alone
	// cannot confirm a guess.
	Digest   []byte    `json:"digest"`
	Replaced time.Time `json:"replaced"`
	// Entry is the secret as it was, or nil once the value has been erased.
	Entry *Entry `json:"entry,omitempty"`
}

// Sealed returns the entry that opens the value. Its name is not valid for a secret, so that no edit of store.json can
// give the value to a command.
func (e EarlierValue) Sealed() Entry {
	entry := *e.Entry
	entry.Name = "the earlier " + entry.Name
	return entry
}

func (e EarlierValue) isKept() bool {
	return e.Entry != nil && time.Since(e.Replaced) < KeptDays*24*time.Hour
}

func (e EarlierValue) isExpired() bool { return e.Entry != nil && !e.isKept() }

// Kept returns a secret's earlier values that can be brought back. `set --previous` takes the first.
func (c *Catalog) Kept(id string) []EarlierValue {
	return slices.DeleteFunc(slices.Clone(c.doc.History[id]), func(e EarlierValue) bool { return !e.isKept() })
}

// HasExpired reports whether any earlier value is older than KeptDays. Every change erases such values.
func (c *Catalog) HasExpired() bool {
	for _, history := range c.doc.History {
		if slices.ContainsFunc(history, EarlierValue.isExpired) {
			return true
		}
	}
	return false
}

// WithRemoved returns a catalog that also lists removed secrets that still have an earlier value. Use it only to look
// names up: those values cannot be opened through it.
func (c *Catalog) WithRemoved() *Catalog {
	view := c.clone()
	for id := range c.doc.History {
		_, isStored := c.Entry(id)
		if kept := c.Kept(id); !isStored && len(kept) > 0 {
			view.doc.Secrets[id] = *kept[0].Entry
		}
	}
	return view
}

// MatchHistory reports, for each ID, whether that secret once had the given value.
func (s *Store) MatchHistory(ctx context.Context, c *Catalog, key *Key, values map[string][]byte) (map[string]bool, error) {
	digestKey, err := s.digestKey(ctx, c, key)
	found := map[string]bool{}
	for id, value := range values {
		found[id] = digestKey != nil && slices.ContainsFunc(c.doc.History[id], hasDigest(digestOf(digestKey, value)))
	}
	return found, err
}

func digestOf(key, value []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(value)
	return mac.Sum(nil)
}

func hasDigest(digest []byte) func(EarlierValue) bool {
	return func(e EarlierValue) bool { return hmac.Equal(e.Digest, digest) }
}

func (c *contents) digestKeyEntry() Entry {
	return Entry{Name: "the key of the digests", Item: c.DigestKey}
}

// digestKey returns the HMAC key of the digests, or nil if there is none or it is gone.
func (s *Store) digestKey(ctx context.Context, c *Catalog, key *Key) ([]byte, error) {
	if c.doc.DigestKey == (item{}) {
		return nil, nil
	}
	entry := c.doc.digestKeyEntry()
	values, err := s.openAvailable(ctx, c, key, []Entry{entry})
	return values[entry.ID()], err
}

// openAvailable decrypts the entries' values, and returns them by ID. One that is gone or damaged is nil.
func (s *Store) openAvailable(ctx context.Context, c *Catalog, key *Key, entries []Entry) (map[string][]byte, error) {
	all, _, err := s.FetchAvailable(ctx, c, entries)
	values := map[string][]byte{}
	for _, sealed := range all {
		values[sealed.ID()], _ = key.Open(sealed)
	}
	return values, err
}

// Purge removes a secret and all its earlier values.
func (d *Draft) Purge(id string) {
	d.Remove(id)
	delete(d.doc.History, id)
	d.purged[id] = true
}

// Rename removes the secret from, and moves its history to the ID to. The caller must Put the value under to.
func (d *Draft) Rename(from, to string) {
	d.doc.History[to] = slices.Concat(d.doc.History[from], d.doc.History[to])
	d.Purge(from)
}

// PutBack is like Put, for an earlier value. The value that it replaces goes to the end of the history, so that
// repeating `set --previous` reaches each value in turn.
func (d *Draft) PutBack(entry Entry, value []byte) error {
	d.putBack[entry.ID()] = true
	return d.Put(entry, value)
}

// updateHistory adds each replaced or removed value to the history, and erases those that are over a limit.
func (d *Draft) updateHistory(ctx context.Context) error {
	if err := d.reencryptHistory(ctx); err != nil {
		return err
	}
	if err := d.addToHistory(ctx); err != nil {
		return err
	}
	for id, history := range d.doc.History {
		history = trimHistory(history)
		d.doc.History[id] = history
		if _, isStored := d.doc.Secrets[id]; len(history) == 0 || !isStored && !slices.ContainsFunc(history, EarlierValue.isKept) {
			delete(d.doc.History, id)
		}
	}
	if len(d.doc.History) == 0 {
		delete(d.staged, d.doc.DigestKey)
		d.doc.DigestKey = item{}
	}
	return nil
}

// leaving returns the secrets that the draft replaces or removes, as they were. It leaves out purged ones.
func (d *Draft) leaving() (leaving []Entry) {
	for id, old := range d.before.doc.Secrets {
		_, stays := d.doc.Secrets[id]
		if !d.purged[id] && (d.newValues[id] || !stays) {
			leaving = append(leaving, old)
		}
	}
	return leaving
}

func (d *Draft) addToHistory(ctx context.Context) error {
	leaving := d.leaving()
	if leaving == nil && len(d.doc.History) == 0 {
		return nil
	}
	values, err := d.store.openAvailable(ctx, d.before, d.oldKey, leaving)
	if err != nil {
		return err
	}
	digestKey, err := d.ensureDigestKey(ctx)
	if err != nil {
		return err
	}
	for _, old := range leaving {
		id, value := old.ID(), values[old.ID()]
		if value == nil || d.newValues[id] && bytes.Equal(value, d.values[id]) {
			continue
		}
		old.Production, old.Live = old.IsProduction(), false
		earlier, err := d.sealEarlier(EarlierValue{Digest: digestOf(digestKey, value), Replaced: time.Now().UTC()}, old, value)
		if err != nil {
			return err
		}
		at := 0
		if d.putBack[id] {
			at = len(d.doc.History[id])
		}
		d.doc.History[id] = slices.Insert(slices.Clone(d.doc.History[id]), at, earlier)
	}
	for id := range d.newValues { // the current value must not be in the history too
		d.doc.History[id] = slices.DeleteFunc(slices.Clone(d.doc.History[id]), hasDigest(digestOf(digestKey, d.values[id])))
	}
	return nil
}

// ensureDigestKey returns the digest key. It makes one if there is none, and encrypts it again after Rekey.
func (d *Draft) ensureDigestKey(ctx context.Context) ([]byte, error) {
	key, err := d.store.digestKey(ctx, d.before, d.oldKey)
	if err != nil || key != nil && d.key == d.oldKey {
		return key, err
	}
	if key == nil {
		key = []byte(rand.Text())
	}
	d.doc.DigestKey, err = d.stageValue(d.doc.digestKeyEntry(), key)
	return key, err
}

func (d *Draft) sealEarlier(e EarlierValue, entry Entry, value []byte) (_ EarlierValue, err error) {
	e.Entry = &entry
	entry.Item, err = d.stageValue(e.Sealed(), value)
	return e, err
}

// reencryptHistory encrypts earlier values again if their secret has a new ID, or the home has a new key.
func (d *Draft) reencryptHistory(ctx context.Context) error {
	for id, history := range d.doc.History {
		history = slices.Clone(history)
		for i, e := range history {
			if !e.isKept() || e.Entry.ID() == id && d.key == d.oldKey {
				continue
			}
			values, err := d.store.openAvailable(ctx, d.before, d.oldKey, []Entry{e.Sealed()})
			history[i].Entry = nil
			if value := values[e.Sealed().ID()]; value != nil {
				history[i], err = d.sealEarlier(e, d.doc.named(id, *e.Entry), value)
			}
			if err != nil {
				return err
			}
		}
		d.doc.History[id] = history
	}
	return nil
}

// trimHistory applies the limits to a history. It drops the values that were replaced longest ago.
func trimHistory(history []EarlierValue) (rest []EarlierValue) {
	for _, e := range history {
		newer, newerKept := 0, 0
		for _, other := range history {
			if other.Replaced.After(e.Replaced) {
				newer++
				if other.isKept() {
					newerKept++
				}
			}
		}
		if !e.isKept() || newerKept >= MaxKept {
			e.Entry = nil
		}
		if newer < maxEarlier {
			rest = append(rest, e)
		}
	}
	return rest
}
