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

// With a recovery key, store.json holds a recovery copy of each value and of its own
// contents, encrypted to that key. Recovery reads nothing else, so it needs neither the
// keychain nor the passphrase, and an edit of store.json has no effect on it.
//
// The key's public half is the private part of a trust record. So nobody who can only edit
// store.json can make a copy that the key opens, and accepting an edited file drops the key.
// No copy leads to the keychain, so a replaced key opens nothing that is stored afterwards.

const (
	recoveryRecord = "recovery"
	// contentsCopy names the copy of the contents. The others are named by their items.
	contentsCopy = "contents"
)

// HasRecoveryKey reports whether a recovery key opens the store.
func (c *Catalog) HasRecoveryKey() bool { return c.doc.Recovery[contentsCopy] != nil }

// SetRecoveryKey makes r the one recovery key.
func (d *Draft) SetRecoveryKey(r RecoveryKey) error {
	d.hasNewRecoveryKey = true
	return d.PutRecord(recoveryRecord, true, []byte(r.key.identity.Recipient().String()))
}

// keepRecoveryCopies leaves a signed draft with a copy of each value in use, and no others.
func (d *Draft) keepRecoveryCopies(ctx context.Context) error {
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
	_ = json.Unmarshal(plain[record.Private], &public) // the next step fails too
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
	contents, err := json.Marshal(document{Version: formatVersion, Revision: newID(), contents: d.doc.contents, Seal: d.doc.Seal})
	if err != nil {
		return err
	}
	copies[contentsCopy], err = crypt.Encrypt(contents, recipient)
	d.doc.Recovery = copies
	return err
}

var errOnlyCopy = errors.New("only the present recovery key can bring back a value that is gone: run `keygrant restore` first, " +
	"or set or remove each secret that `keygrant doctor` names")

func (d *Draft) isCurrent(it item) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.doc.Secrets)), func(e Entry) bool { return e.Item == it })
}

// decryptItems returns what the draft's items hold, leaving out those that are gone or damaged.
func (d *Draft) decryptItems(ctx context.Context, items []item) (map[item][]byte, error) {
	stored := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return d.staged[it] != nil })
	data, err := d.store.readOrSpare(ctx, d.before, stored)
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
var ErrWrongRecoveryKey = errors.New("that recovery key has no typo, but it was replaced or is another home's")

// Recovered returns the store as keygrant last wrote it, with its recovery copies in place of its items.
func (c *Catalog) Recovered(r RecoveryKey) (*Catalog, error) {
	data, err := crypt.Decrypt(c.doc.Recovery[contentsCopy], r.key.identity)
	if crypt.IsWrongKey(err) {
		return nil, ErrWrongRecoveryKey
	}
	if err != nil {
		return nil, fmt.Errorf("the recovery copy in %s is damaged: put back a good copy of the file", storeFile)
	}
	doc, err := parseDocument(data)
	doc.Garbage, doc.Spares, doc.Recovery = c.doc.Garbage, c.doc.Spares, c.doc.Recovery
	return &Catalog{doc: doc, isRecovered: true}, err
}

func (c *Catalog) recoveryCopies(items []item) (data [][]byte) {
	for _, it := range items {
		data = append(data, c.doc.Recovery[it.ID])
	}
	return data
}

// Recover stores everything again under a new key, which is kept under the passphrase unless that is empty.
// It drops every trust record but the recovery key. It leaves out a secret whose copy is damaged, and names it.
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
