// Package crypt wraps age for the store and for backups.
package crypt

import (
	"bytes"
	"errors"
	"io"

	"filippo.io/age"
	"golang.org/x/text/unicode/norm"
)

// Encrypt encrypts plain to each of the recipients.
func Encrypt(plain []byte, to ...age.Recipient) ([]byte, error) {
	var out bytes.Buffer
	w, err := age.Encrypt(&out, to...)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(plain)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// Decrypt decrypts and authenticates all of data. Ignore the result if there is an error.
func Decrypt(data []byte, with age.Identity) ([]byte, error) {
	r, err := age.Decrypt(bytes.NewReader(data), with)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// IsWrongKey reports whether decryption failed because the data is for another key or passphrase.
func IsWrongKey(err error) bool {
	_, isWrong := errors.AsType[*age.NoIdentityMatchError](err)
	return isWrong
}

// Recipient encrypts to a passphrase. One guess at it costs 2^workFactor rounds of scrypt.
// The passphrase is normalised, because keyboards and systems compose accents differently.
func Recipient(passphrase string, workFactor int) (age.Recipient, error) {
	recipient, err := age.NewScryptRecipient(norm.NFC.String(passphrase))
	if err == nil {
		recipient.SetWorkFactor(workFactor)
	}
	return recipient, err
}

// Identity decrypts what Recipient encrypted. It returns an error if the passphrase is empty.
// It limits the work factor, so that a crafted file cannot use up the memory.
func Identity(passphrase string) (age.Identity, error) {
	identity, err := age.NewScryptIdentity(norm.NFC.String(passphrase))
	if err == nil {
		identity.SetMaxWorkFactor(20)
	}
	return identity, err
}
