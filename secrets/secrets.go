// Package secrets stores values so that reading them needs both the home and the OS keychain.
//
// The home has store.json. It holds the key and, for each secret, the ID of the item that holds its value. Items are
// encrypted to the key with age. They are kept in the keychain, or in files if there is no keychain. An item is never
// rewritten: a change writes new items and then replaces store.json. So a crash at any point leaves the old state or
// the new one. See copies.go for copies of a home.
//
// This package never asks for an approval. Only the broker may import it.
package secrets

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"keygrant/internal/redact"
	"keygrant/internal/sys/disk"
)

// MaxValue is the size of the largest value.
const MaxValue = 64 << 10

const (
	storeFile = "store.json"
	// markerFile shows that a store was here, so that a home that has lost storeFile is not treated as new.
	markerFile = "store.id"
)

// A Storage is where a home keeps its encrypted values.
type Storage string

// The kinds of storage.
const (
	InKeychain Storage = "keychain"
	InFiles    Storage = "files"
)

// A Store is the secrets of one home. It is safe for concurrent use, and other
// processes may use the same home at the same time.
type Store struct {
	home     string
	keychain backend

	fingerprints     *redact.Fingerprints
	fingerprintsOnce sync.Once

	mu sync.Mutex
	// cached was parsed from text. If settled is set, the file is not read again while it has this identity.
	cached   *Catalog
	text     []byte
	identity string
	settled  bool
}

// Open returns the store in home. It touches neither the disk nor the keychain.
func Open(home string) *Store {
	s := &Store{home: home}
	s.keychain = newKeychain(s)
	return s
}

func (s *Store) path(name string) string { return filepath.Join(s.home, name) }

// Catalog returns the store as it is now, which is empty before Create.
func (s *Store) Catalog() (*Catalog, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.load()
	if err != nil {
		return nil, fmt.Errorf("reading keygrant's home: %w", err)
	}
	return c, nil
}

func (s *Store) load() (*Catalog, error) {
	file := s.path(storeFile)
	identity := disk.Identity(file)
	if identity == s.identity && s.settled {
		return s.cached, nil
	}
	settled := disk.Settled(file)
	// write creates the marker after store.json, so check for it before reading store.json.
	hasMarker := disk.Exists(s.path(markerFile))
	data, err := disk.ReadPrivate(file, maxStoreFile)
	switch {
	case errors.Is(err, fs.ErrNotExist) && hasMarker:
		return nil, fmt.Errorf("%s, which holds the key, is missing: put it back, or move %s away to start again", file, s.home)
	case errors.Is(err, fs.ErrNotExist):
		return &Catalog{}, nil
	case err != nil:
		return nil, err
	}
	// The same bytes in a different file may be an older store that was put back. It must be verified again.
	if identity != s.identity || !bytes.Equal(data, s.text) {
		doc, err := parseDocument(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		s.cached, s.text = &Catalog{doc: doc}, data
	}
	s.identity, s.settled = identity, settled
	return s.cached, nil
}

func (s *Store) write(doc document) error {
	doc.Version, doc.Revision = formatVersion, newID()
	data, err := json.MarshalIndent(doc, "", " ")
	if err != nil {
		return err
	}
	if len(data) > maxStoreFile {
		return fmt.Errorf("%s would be over its limit of %d MiB", storeFile, maxStoreFile>>20)
	}
	if err := disk.Write(s.path(storeFile), append(data, '\n')); err != nil {
		return err
	}
	if disk.Exists(s.path(markerFile)) {
		return nil
	}
	if runtime.GOOS != "windows" {
		if err := os.Chmod(s.home, 0o700); err != nil { //nolint:gosec // a directory
			return err
		}
	}
	return disk.Write(s.path(markerFile), fmt.Appendf(nil, "keygrant home %d %s\n", formatVersion, doc.ID))
}

// WithRetry calls do with the current catalog. It calls do again, up to 50 times, while that returns ErrChanged.
func (s *Store) WithRetry(do func(*Catalog) error) error {
	for try := 0; ; try++ {
		c, err := s.Catalog()
		if err == nil {
			err = do(c)
		}
		if !errors.Is(err, ErrChanged) || try == 50 {
			return err
		}
	}
}

// usePath returns the empty file whose time is the secret's last use. This avoids rewriting store.json at each run. The
// ID is hashed because some file systems ignore case.
func (s *Store) usePath(id string) string {
	sum := sha256.Sum256([]byte(id))
	return s.path("used/" + hex.EncodeToString(sum[:12]))
}

// MarkUsed notes that a secret was just used. The audit log is the real record,
// so a failure here is not reported.
func (s *Store) MarkUsed(id string) {
	now := time.Now()
	if os.Chtimes(s.usePath(id), now, now) != nil && os.MkdirAll(s.path("used"), 0o700) == nil {
		_ = os.WriteFile(s.usePath(id), nil, 0o600)
	}
}

// ForgetUse drops the last use of a secret that has been removed.
func (s *Store) ForgetUse(id string) { _ = os.Remove(s.usePath(id)) }

// LastUsed returns when a secret was last used, or the zero time.
func (s *Store) LastUsed(id string) time.Time {
	info, err := os.Stat(s.usePath(id))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime().Truncate(time.Second)
}
