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
	// KeptDays is how long a value that was replaced or removed can be brought back, and MaxKept how many can.
	KeptDays = 30
	MaxKept  = 20
	// maxEarlier is how many values are recognised, kept or not.
	maxEarlier = 100
)

// An Earlier is a value that a secret had.
type EarlierValue struct {
	// Digest recognises it for as long as the secret is stored. Its key is an item, so the home alone confirms no guess.
	Digest   []byte    `json:"digest"`
	Replaced time.Time `json:"replaced"`
	// Entry is the secret as it was, or nil once the value has been erased.
	Entry *Entry `json:"entry,omitempty"`
}

// Sealed returns the entry that opens the value. It has a name that no secret can have,
// so that no edit of store.json gives the value to a command.
func (e EarlierValue) Sealed() Entry {
	entry := *e.Entry
	entry.Name = "the earlier " + entry.Name
	return entry
}

func (e EarlierValue) isKept() bool {
	return e.Entry != nil && time.Since(e.Replaced) < KeptDays*24*time.Hour
}

func (e EarlierValue) isExpired() bool { return e.Entry != nil && !e.isKept() }

// Kept returns a secret's values that can be brought back, the next one first.
func (c *Catalog) Kept(id string) []EarlierValue {
	return slices.DeleteFunc(slices.Clone(c.doc.History[id]), func(e EarlierValue) bool { return !e.isKept() })
}

// HasExpired reports whether any value is past its time. Every change erases those.
func (c *Catalog) HasExpired() bool {
	for _, history := range c.doc.History {
		if slices.ContainsFunc(history, EarlierValue.isExpired) {
			return true
		}
	}
	return false
}

// WithRemoved returns a catalog for finding names, which also lists the secrets that are only kept. It opens none of those.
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

// AreEarlier reports, for each ID, whether that secret once had the value.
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

// digestKey returns nil if there is none, or if it is gone.
func (s *Store) digestKey(ctx context.Context, c *Catalog, key *Key) ([]byte, error) {
	if c.doc.DigestKey == (item{}) {
		return nil, nil
	}
	entry := c.doc.digestKeyEntry()
	values, err := s.openRemaining(ctx, c, key, []Entry{entry})
	return values[entry.ID()], err
}

// openRemaining returns values by ID, with nil for those that are gone or damaged.
func (s *Store) openRemaining(ctx context.Context, c *Catalog, key *Key, entries []Entry) (map[string][]byte, error) {
	all, _, err := s.FetchAvailable(ctx, c, entries)
	values := map[string][]byte{}
	for _, sealed := range all {
		values[sealed.ID()], _ = key.Open(sealed)
	}
	return values, err
}

// Purge removes a secret and its history, and keeps nothing.
func (d *Draft) Purge(id string) {
	d.Remove(id)
	delete(d.doc.History, id)
	d.unkept[id] = true
}

// Rename removes a secret whose value is Put under another ID, and moves its history there.
func (d *Draft) Rename(from, to string) {
	d.doc.History[to] = slices.Concat(d.doc.History[from], d.doc.History[to])
	d.Purge(from)
}

// PutBack is Put for a kept value. The value that it replaces goes to the end of the line,
// so that bringing one back again and again reaches each of them.
func (d *Draft) PutBack(entry Entry, value []byte) error {
	d.putBack[entry.ID()] = true
	return d.Put(entry, value)
}

// updateHistory keeps each value that the draft replaces or removes, and erases those that are past a limit.
func (d *Draft) updateHistory(ctx context.Context) error {
	if err := d.resealHistory(ctx); err != nil {
		return err
	}
	if err := d.addToHistory(ctx); err != nil {
		return err
	}
	for id, history := range d.doc.History {
		history = trimmed(history)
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

func (d *Draft) addToHistory(ctx context.Context) error {
	var leaving []Entry
	for id, old := range d.before.doc.Secrets {
		_, stays := d.doc.Secrets[id]
		if !d.unkept[id] && (d.arrived[id] || !stays) {
			leaving = append(leaving, old)
		}
	}
	if leaving == nil && len(d.doc.History) == 0 {
		return nil
	}
	values, err := d.store.openRemaining(ctx, d.before, d.keyBefore, leaving)
	if err != nil {
		return err
	}
	digestKey, err := d.ownDigestKey(ctx)
	if err != nil {
		return err
	}
	for _, old := range leaving {
		id, value := old.ID(), values[old.ID()]
		if value == nil || d.arrived[id] && bytes.Equal(value, d.values[id]) {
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
	for id := range d.arrived { // the present value is no earlier one
		d.doc.History[id] = slices.DeleteFunc(slices.Clone(d.doc.History[id]), hasDigest(digestOf(digestKey, d.values[id])))
	}
	return nil
}

// ownDigestKey returns the key of the digests, which outlasts a change of the home's key.
func (d *Draft) ownDigestKey(ctx context.Context) ([]byte, error) {
	key, err := d.store.digestKey(ctx, d.before, d.keyBefore)
	if err != nil || key != nil && d.key == d.keyBefore {
		return key, err
	}
	if key == nil {
		key = []byte(rand.Text())
	}
	d.doc.DigestKey, err = d.seal(d.doc.digestKeyEntry(), key)
	return key, err
}

func (d *Draft) sealEarlier(e EarlierValue, entry Entry, value []byte) (_ EarlierValue, err error) {
	e.Entry = &entry
	entry.Item, err = d.seal(e.Sealed(), value)
	return e, err
}

// resealHistory encrypts again the kept values whose secret has a new name, or whose home has a new key.
func (d *Draft) resealHistory(ctx context.Context) error {
	for id, history := range d.doc.History {
		history = slices.Clone(history)
		for i, e := range history {
			if !e.isKept() || e.Entry.ID() == id && d.key == d.keyBefore {
				continue
			}
			values, err := d.store.openRemaining(ctx, d.before, d.keyBefore, []Entry{e.Sealed()})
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

// trimmed returns a history within its limits. Those that were replaced longest ago go first.
func trimmed(history []EarlierValue) (rest []EarlierValue) {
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
