package secrets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"keygrant/secrets/internal/crypt"
)

const envelopeVersion = 1

// An envelope is the decrypted content of an item. It names its secret, so that an edit of store.json cannot swap two
// values.
type envelope struct {
	Version      int          `json:"v"`
	Name         string       `json:"name"`
	Restrictions Restrictions `json:"restrictions,omitzero"`
	Value        []byte       `json:"value"`
}

// A Sealed is a value that has been fetched but not decrypted.
type Sealed struct {
	Entry
	data []byte
}

func (k *Key) seal(entry Entry, value []byte) ([]byte, error) {
	plain, err := json.Marshal(envelope{Version: envelopeVersion, Name: entry.ID(), Restrictions: entry.Restrictions, Value: value})
	if err != nil {
		return nil, err
	}
	return crypt.Encrypt(plain, k.identity.Recipient())
}

// Open decrypts a value. It returns an error unless the value was stored with the entry's ID and restrictions.
func (k *Key) Open(s Sealed) ([]byte, error) {
	plain, err := crypt.Decrypt(s.data, k.identity)
	var e envelope
	if err != nil || decodeStrict(plain, &e) != nil || e.Version != envelopeVersion {
		return nil, fmt.Errorf("the stored value of %s is damaged, or was not encrypted to this home's key", s.Label())
	}
	if e.Name != s.ID() {
		return nil, fmt.Errorf("%s was edited: the value that it gives for %s was stored under another name", storeFile, s.Label())
	}
	if !e.Restrictions.Equal(s.Restrictions) {
		return nil, fmt.Errorf("%s was edited: %s was stored with other restrictions", storeFile, s.Label())
	}
	return e.Value, nil
}

// ErrChanged means that another process changed the store since it was read.
var ErrChanged = errors.New("the store changed in the meantime: try again")

// Fetch reads the encrypted values of entries, which are from c.
func (s *Store) Fetch(ctx context.Context, c *Catalog, entries []Entry) ([]Sealed, error) {
	sealed, gone, err := s.FetchAvailable(ctx, c, entries)
	if len(gone) == 0 || err != nil {
		return sealed, err
	}
	step := "store it again with `keygrant set " + strings.Fields(gone[0])[0] + "`"
	if c.HasRecoveryKey() {
		step = "run `keygrant restore` and type your recovery key, or " + step
	}
	return nil, fmt.Errorf("the value of %s is gone from the %s: %s", strings.Join(gone, ", "), c.Storage(), step)
}

// FetchAvailable is like Fetch, but skips the values that are gone, and returns their labels.
func (s *Store) FetchAvailable(ctx context.Context, c *Catalog, entries []Entry) (sealed []Sealed, gone []string, err error) {
	items := make([]item, len(entries))
	for i, entry := range entries {
		items[i] = entry.Item
	}
	data, err := s.readWithFallback(ctx, c, items)
	if err != nil {
		return nil, nil, err
	}
	for i, entry := range entries {
		if data[i] == nil {
			gone = append(gone, entry.Label())
		} else {
			sealed = append(sealed, Sealed{Entry: entry, data: data[i]})
		}
	}
	if gone != nil && !c.isRecovered {
		err = s.checkLost(ctx, c)
	}
	return sealed, gone, err
}

func (s *Store) changedSince(c *Catalog) bool {
	now, err := s.Catalog()
	return err == nil && !now.IsSame(c)
}
