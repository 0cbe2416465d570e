package secrets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"filippo.io/age"

	"keygrant/secrets/internal/crypt"
)

// With a recovery key, store.json holds a recovery copy of each value and of its own contents, encrypted to that key.
// Recovery reads nothing else. So it needs neither the keychain nor the passphrase, and an edit of store.json has no
// effect on it.
//
// The recovery key's public half is stored as the private part of a trust record. So someone who can only edit
// store.json cannot forge a recovery copy, and trusting an edited file drops the recovery key. No recovery copy gives
// access to the keychain, so a replaced recovery key opens nothing that is stored later.

const (
	recoveryRecord = "recovery"
	// contentsCopy names the copy of the contents. The others are named by their items.
	contentsCopy = "contents"
)

// HasRecoveryKey reports whether a recovery key opens the store.
func (c *Catalog) HasRecoveryKey() bool { return c.doc.Recovery[contentsCopy] != nil }

// SetRecoveryKey makes r the recovery key, in place of any earlier one.
func (d *Draft) SetRecoveryKey(r RecoveryKey) error {
	d.hasNewRecoveryKey = true
	return d.PutRecord(recoveryRecord, true, []byte(r.key.identity.Recipient().String()))
}

// updateRecoveryCopies gives a signed draft a recovery copy of each value in use, and drops the others.
func (d *Draft) updateRecoveryCopies(ctx context.Context) error {
	record, hasKey := d.doc.Records[recoveryRecord]
	if d.doc.Recovery = nil; !hasKey {
		return nil
	}
	copies := map[string][]byte{}
	wanted := []item{record.Private}
	for _, it := range d.doc.valueItems() {
		if old := d.before.doc.Recovery[it.ID]; old != nil && !d.hasNewRecoveryKey {
			copies[it.ID] = old
		} else {
			wanted = append(wanted, it)
		}
	}
	plain, err := d.decryptItems(ctx, wanted)
	if err != nil {
		return err
	}
	var public envelope
	_ = json.Unmarshal(plain[record.Private], &public) // if this fails, so does the next line
	recipient, err := age.ParseX25519Recipient(string(public.Value))
	if err != nil {
		return fmt.Errorf("the recovery key's record is gone from the %s: run `keygrant restore` with the key, "+
			"or replace it with `keygrant backup --recovery-key`", d.doc.Storage)
	}
	for _, it := range wanted[1:] {
		if plain[it] != nil {
			copies[it.ID], err = crypt.Encrypt(plain[it], recipient)
		} else if d.before.doc.Recovery[it.ID] != nil && d.isCurrent(it) {
			err = errOnlyCopy
		}
		if err != nil {
			return err
		}
	}
	contents, err := json.Marshal(document{Version: formatVersion, Revision: newID(), contents: d.doc.contents, Signature: d.doc.Signature})
	if err != nil {
		return err
	}
	copies[contentsCopy], err = crypt.Encrypt(contents, recipient)
	d.doc.Recovery = copies
	return err
}

var errOnlyCopy = errors.New("only the current recovery key can bring back a value that is gone: run `keygrant restore` first, " +
	"or set or remove each secret that `keygrant doctor` names")

func (d *Draft) isCurrent(it item) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.doc.Secrets)), func(e Entry) bool { return e.Item == it })
}

// decryptItems returns what the draft's items hold, leaving out those that are gone or damaged.
func (d *Draft) decryptItems(ctx context.Context, items []item) (map[item][]byte, error) {
	stored := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return d.staged[it] != nil })
	data, err := d.store.readWithFallback(ctx, d.before, stored)
	if err != nil {
		return nil, err
	}
	sealed, plain := maps.Clone(d.staged), map[item][]byte{}
	for i, it := range stored {
		sealed[it] = data[i]
	}
	for _, it := range items {
		if opened, err := crypt.Decrypt(sealed[it], d.key.identity); err == nil {
			plain[it] = opened
		}
	}
	return plain, nil
}

// ErrWrongRecoveryKey means that a well-formed key does not open the store.
var ErrWrongRecoveryKey = errors.New("that recovery key has no typo, but it was replaced or belongs to another home")

// Recovered decrypts the recovery copy of the contents. The catalog that it returns reads values from the recovery
// copies, not from the items.
func (c *Catalog) Recovered(r RecoveryKey) (*Catalog, error) {
	data, err := crypt.Decrypt(c.doc.Recovery[contentsCopy], r.key.identity)
	if crypt.IsWrongKey(err) {
		return nil, ErrWrongRecoveryKey
	}
	if err != nil {
		return nil, fmt.Errorf("the recovery copy in %s is damaged: put back a good copy of the file", storeFile)
	}
	doc, err := parseDocument(data)
	doc.Garbage, doc.Fallbacks, doc.Recovery = c.doc.Garbage, c.doc.Fallbacks, c.doc.Recovery
	return &Catalog{doc: doc, isRecovered: true}, err
}

func (c *Catalog) recoveryCopies(items []item) (data [][]byte) {
	for _, it := range items {
		data = append(data, c.doc.Recovery[it.ID])
	}
	return data
}

// Recover stores everything again under a new key, which the passphrase protects unless it is empty. It drops every
// trust record except the recovery key. It skips the secrets whose copies are damaged, and returns their labels.
func (s *Store) Recover(ctx context.Context, r RecoveryKey, passphrase string) (damaged []string, err error) {
	err = s.locked(ctx, func(c *Catalog) error {
		recovered, err := c.Recovered(r)
		if err != nil {
			return err
		}
		d := s.draft(recovered, r.key)
		for _, entry := range recovered.Entries() {
			if _, err := r.key.Open(Sealed{entry, c.doc.Recovery[entry.Item.ID]}); err != nil {
				damaged = append(damaged, entry.Label())
				delete(d.doc.Secrets, entry.ID())
			}
		}
		clear(d.doc.Records)
		if err := d.Rekey(ctx, passphrase); err != nil {
			return err
		}
		if err := d.SetRecoveryKey(r); err != nil {
			return err
		}
		return d.commit(ctx)
	})
	return damaged, err
}
