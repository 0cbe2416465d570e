package secrets

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrTampered means that store.json is not what keygrant last wrote.
var ErrTampered = errors.New(storeFile + " was edited, or put back from an older copy, outside keygrant")

func (c *contents) signedBytes() ([]byte, error) {
	data, err := json.Marshal(c)
	return append([]byte("keygrant store\n"), data...), err
}

// Verify returns ErrTampered or ErrLost unless c is what keygrant last wrote. The signature is stored with the values,
// and each change removes the old one, so an older store.json has none. Only a copy of the home at a different path may
// use the signature's fallback.
func (s *Store) Verify(ctx context.Context, c *Catalog) error {
	if !c.Exists() || c.verified.Load() {
		return nil
	}
	r, err := s.ownershipOf(ctx, &c.doc)
	if err != nil {
		return err
	}
	var data [][]byte
	if r.owner {
		data, err = s.itemsOf(&c.doc).read(ctx, []item{c.doc.Signature})
	} else {
		data, err = s.readWithFallback(ctx, c, []item{c.doc.Signature})
	}
	if err != nil {
		return err
	}
	signed, err := c.doc.signedBytes()
	if err != nil {
		return err
	}
	if r.pathTaken || !ed25519.Verify(c.doc.PublicKey, signed, data[0]) {
		if s.changedSince(c) {
			return ErrChanged
		}
		return cmp.Or(s.checkLost(ctx, c), ErrTampered)
	}
	c.verified.Store(true)
	return nil
}

// Sign signs a statement, to prove to another process that this one holds the key.
func (k *Key) Sign(statement string) []byte {
	return ed25519.Sign(k.signer, []byte("keygrant statement\n"+statement))
}

// VerifySignature reports whether the home's key made signature for statement.
func (c *Catalog) VerifySignature(statement string, signature []byte) bool {
	return c.Exists() && ed25519.Verify(c.doc.PublicKey, []byte("keygrant statement\n"+statement), signature)
}

// VerifiedCatalog returns the current catalog, and the result of Verify for it.
func (s *Store) VerifiedCatalog(ctx context.Context) (verified *Catalog, err error) {
	err = s.WithRetry(func(c *Catalog) error {
		verified = c
		return s.Verify(ctx, c)
	})
	if errors.Is(err, ErrTampered) {
		err = fmt.Errorf("%w: put the right one back, or accept this one with `keygrant trust`", err)
	}
	return verified, err
}
