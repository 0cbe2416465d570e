// Package backup is the format of a backup: JSON, encrypted with age to a
// passphrase or to public keys, so that `age -d` opens it without keygrant.
package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"filippo.io/age"

	"keygrant/secrets/internal/crypt"
)

const (
	// Version 2 added projects.
	formatVersion = 2
	// MaxSize is the size of the largest backup.
	MaxSize = 256 << 20
)

// Content is what a backup holds.
type Content struct {
	Version  int                     `json:"keygrantBackup"`
	Secrets  []SavedSecret           `json:"secrets"`
	Projects map[string]SavedProject `json:"projects,omitempty"`
	// ForClone is set if the backup holds one project, to be restored in a clone of it. Files then has the project's
	// env files, by path.
	ForClone bool              `json:"forClone,omitempty"`
	Files    map[string][]byte `json:"files,omitempty"`
}

// A SavedSecret is one secret in a backup. Project and File are empty for a shared secret.
type SavedSecret struct {
	Name         string          `json:"name"`
	Project      string          `json:"project,omitempty"`
	File         string          `json:"file,omitempty"`
	Unlisted     bool            `json:"unlisted,omitempty"`
	Description  string          `json:"description,omitempty"`
	Updated      time.Time       `json:"updated"`
	Restrictions json.RawMessage `json:"restrictions,omitempty"`
	Value        []byte          `json:"value"`
}

// A SavedProject is a project that owns secrets in a backup.
type SavedProject struct {
	Name   string `json:"name"`
	Root   string `json:"root,omitempty"`
	Origin string `json:"origin,omitempty"`
}

// Encrypt returns the bytes of a backup file. It encrypts to the recipients, or to the passphrase if there are none.
func Encrypt(content Content, passphrase string, to []Recipient) ([]byte, error) {
	var recipients []age.Recipient
	for _, r := range to {
		recipients = append(recipients, r.key)
	}
	if recipients == nil {
		recipient, err := crypt.Recipient(passphrase, WorkFactor)
		if err != nil {
			return nil, err
		}
		recipients = append(recipients, recipient)
	}
	content.Version = formatVersion
	plain, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	sealed, err := crypt.Encrypt(append(plain, '\n'), recipients...)
	if err == nil && len(sealed) > MaxSize {
		err = errors.New("the backup would be over its limit of 256 MiB")
	}
	return sealed, err
}

// WorkFactor is the scrypt cost of one guess at the passphrase, as a power of two. Only unit tests change it.
var WorkFactor = 18

// ErrWrongPassphrase means that the passphrase does not open the backup, or the private key for it.
var ErrWrongPassphrase = errors.New("that is not its passphrase")

var errDamaged = errors.New("the backup is damaged or incomplete")

// An Encrypted is a backup that has not been decrypted yet.
type Encrypted struct {
	// Lock names what needs a passphrase: the backup, or a private key's file. It is empty if nothing does.
	Lock string

	data     []byte
	identity func(passphrase string) (age.Identity, error)
}

// Prepare checks that data is a backup, and finds out what opens it. keys are the files of private keys to try. If
// there are none, it tries the default files.
func Prepare(data []byte, keys []string) (*Encrypted, error) {
	rest, isAge := bytes.CutPrefix(data, []byte("age-encryption.org/v1\n-> "))
	if !isAge {
		return nil, errors.New("it is not a keygrant backup, or was changed in transfer")
	}
	s := &Encrypted{data: data}
	if !bytes.HasPrefix(rest, []byte("scrypt ")) {
		return s, s.findKey(keys)
	}
	s.Lock, s.identity = "the backup", crypt.Identity
	return s, nil
}

// Open decrypts the backup.
func (s *Encrypted) Open(passphrase string) (c Content, err error) {
	identity, err := s.identity(passphrase)
	if err != nil {
		return c, ErrWrongPassphrase
	}
	plain, err := crypt.Decrypt(s.data, identity)
	if crypt.IsWrongKey(err) {
		return c, ErrWrongPassphrase
	}
	if err != nil || json.Unmarshal(plain, &c) != nil || c.Version == 0 {
		return Content{}, errDamaged
	}
	if c.Version > formatVersion {
		return Content{}, errors.New("the backup is from a newer keygrant: upgrade to read it")
	}
	return c, nil
}
