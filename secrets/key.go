package secrets

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime/debug"

	"filippo.io/age"

	"keygrant/secrets/internal/crypt"
)

// WorkFactor makes one guess at the passphrase cost 2^17 rounds of scrypt and
// 128 MiB. It is paid on every exec, so it is one step below age's own default.
// Only unit tests change it.
var WorkFactor = 17

// ErrWrongPassphrase means that the passphrase does not open the key.
var ErrWrongPassphrase = errors.New("wrong passphrase")

// A Key decrypts the values of one home, and signs its store. The age recipient is not stored anywhere, so nobody
// without the key can make an item that it decrypts.
type Key struct {
	identity *age.X25519Identity
	signer   ed25519.PrivateKey
}

// keyFrom makes a Key from the results of a function that returns an age identity.
func keyFrom(identity *age.X25519Identity, err error) (*Key, error) {
	if err != nil {
		return nil, err
	}
	seed, err := hkdf.Key(sha256.New, []byte(identity.String()), nil, "keygrant signing key", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return &Key{identity: identity, signer: ed25519.NewKeyFromSeed(seed)}, nil
}

// setNewKey gives c a new key, which the passphrase protects unless it is empty.
func (c *contents) setNewKey(passphrase string) (*Key, error) {
	if c.Storage == InFiles && passphrase == "" {
		return nil, errors.New("a home without a keychain needs a passphrase")
	}
	key, err := keyFrom(age.GenerateX25519Identity())
	if err != nil {
		return nil, err
	}
	c.Key, c.LockedKey, c.PublicKey = key.Export(), nil, key.public()
	if passphrase == "" {
		return key, nil
	}
	recipient, err := crypt.Recipient(passphrase, WorkFactor)
	if err != nil {
		return nil, err
	}
	c.Key = ""
	c.LockedKey, err = crypt.Encrypt([]byte(key.Export()), recipient)
	return key, err
}

// Key returns the home's key. The passphrase is ignored if the home has none.
func (c *Catalog) Key(passphrase string) (*Key, error) {
	text := c.doc.Key
	if c.HasPassphrase() {
		lock, err := crypt.Identity(passphrase)
		if err != nil {
			return nil, ErrWrongPassphrase // it is empty
		}
		opened, err := crypt.Decrypt(c.doc.LockedKey, lock)
		go debug.FreeOSMemory() // otherwise a server keeps scrypt's 128 MiB for minutes
		if crypt.IsWrongKey(err) {
			return nil, ErrWrongPassphrase
		}
		if err != nil {
			return nil, fmt.Errorf("the key in %s is damaged: %w", storeFile, err)
		}
		text = string(opened)
	}
	return c.ImportKey(text)
}

// Export returns the key as text, for another process's ImportKey.
func (k *Key) Export() string { return k.identity.String() }

// ImportKey parses the result of Export. It returns an error unless that is this home's key.
func (c *Catalog) ImportKey(text string) (*Key, error) {
	key, err := keyFrom(age.ParseX25519Identity(text))
	if err != nil {
		return nil, fmt.Errorf("the key in %s is damaged", storeFile)
	}
	if !key.Matches(c) {
		return nil, fmt.Errorf("the key in %s is not this home's key", storeFile)
	}
	return key, nil
}

// Matches reports whether k is the key of c. It returns false for a nil key.
func (k *Key) Matches(c *Catalog) bool { return k != nil && k.public().Equal(c.doc.PublicKey) }

func (k *Key) public() ed25519.PublicKey { return ed25519.PublicKey(k.signer[ed25519.SeedSize:]) }

// String hides the key, in case it is formatted by mistake.
func (k *Key) String() string { return "(key)" }
