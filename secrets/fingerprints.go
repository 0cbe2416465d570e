package secrets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"keygrant/internal/redact"
)

// The file of fingerprints is derived from the store, and is written after it, under its lock.
// It is signed, and stamped with the seal of the store that it is complete for. So a crash, an
// edit and a file that is missing all show in the same way, and the next process with the key mends them.
//
// The source of a stored value is its item. A fetched value and one that was left in a file have no item,
// so a file that is made again from nothing lacks them until they are next fetched or imported.

// Fingerprints returns what recognises the stored values with no key. They follow the store as it changes.
func (s *Store) Fingerprints() *redact.Fingerprints {
	s.printsOnce.Do(func() { s.prints = redact.HomeFingerprints(s.home) })
	return s.prints
}

func printsStatement(hash []byte) string { return "fingerprints " + string(hash) }

// ErrIncomplete means that some stored values may not be recognised.
var ErrIncomplete = errors.New("the fingerprints of stored values are missing, out of date or edited")

// CheckFingerprints returns an error unless the file is the one that keygrant wrote for c. It needs no key.
func (s *Store) CheckFingerprints(c *Catalog) error {
	seal, err := s.Fingerprints().Seal()
	if err != nil || !c.Exists() {
		return err
	}
	if seal.Stamp != c.doc.Seal.ID || !c.VerifySignature(printsStatement(seal.Hash), seal.Signature) {
		return ErrIncomplete
	}
	return nil
}

// FetchedValue is for AddFingerprints: a value that an entry's password manager or command gave.
func FetchedValue(e Entry, value []byte) redact.KnownValue {
	return redact.KnownValue{Name: e.Name, Source: "from " + strconv.Quote(e.From), Value: value}
}

// LeftValue is for AddFingerprints: a secret that stays in a file.
func PlainTextValue(path, name string, value []byte) redact.KnownValue {
	return redact.KnownValue{Name: name, Source: "in " + strconv.Quote(path), Unstored: true, Value: value}
}

// AddFingerprints makes the file complete, and has it recognise more values too. It never asks to unlock the keychain.
// If there is nothing to do, it takes no lock and does not touch the keychain.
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
		return s.writeFingerprints(ctx, printUpdate{before: now, after: now, key: key, more: more})
	})
}

// A printUpdate brings the file from one state of the store to another.
type printUpdate struct {
	before, after *Catalog
	key           *Key
	// atHand has values by their secrets' IDs, which spares the keychain.
	atHand map[string][]byte
	more   []redact.KnownValue
}

// writeFingerprints opens only the values that the file lacks.
func (s *Store) writeFingerprints(ctx context.Context, u printUpdate) error {
	var old []redact.KnownValue
	if seal, _ := s.Fingerprints().Seal(); u.before.VerifySignature(printsStatement(seal.Hash), seal.Signature) {
		old = s.Fingerprints().Values()
	}
	items, room := u.after.printSources()
	for _, v := range u.more {
		room[v.Source]--
	}
	stays := make([]bool, len(old))
	for i, v := range slices.Backward(old) {
		_, isStored := items[v.Source]
		spare := room[v.Source]
		if v.Unstored {
			spare += maxLeft
		}
		stays[i] = isStored || spare > 0
		room[v.Source]--
		delete(items, v.Source)
	}
	added, err := s.openForPrints(ctx, u, items)
	if err != nil {
		return err
	}
	sign := func(hash []byte) []byte { return u.key.Sign(printsStatement(hash)) }
	return s.Fingerprints().Rewrite(stays, append(added, u.more...), u.after.doc.Seal.ID, sign)
}

// maxLeft is how many values of one file are recognised.
const maxLeft = 1000

// A printedItem is a present or a kept value, with the entry that opens it.
type printedItem struct {
	name   string
	sealed Entry
}

// printSources returns the values by their items, and how many fetched values each other source may have.
func (c *Catalog) printSources() (items map[string]printedItem, room map[string]int) {
	items, room = map[string]printedItem{}, map[string]int{}
	add := func(e, sealed Entry) {
		if e.From != "" { // what is stored is only a reference
			room[FetchedValue(e, nil).Source] = MaxKept
		} else {
			items[e.Item.ID] = printedItem{e.Name, sealed}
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
	return items, room
}

// openForPrints leaves out a value that is gone or damaged.
func (s *Store) openForPrints(ctx context.Context, u printUpdate, items map[string]printedItem) (opened []redact.KnownValue, err error) {
	var unread []Entry
	for _, id := range slices.Sorted(maps.Keys(items)) {
		if value, ok := u.atHand[items[id].sealed.ID()]; ok {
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
