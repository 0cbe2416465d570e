// Package guessed remembers that a reply held part of a secret, until a person replaces it, or is told and allows its use again.
//
// Each note is an empty file in the home. It can only add a warning, so it needs no signature.
package guessed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"keygrant/secrets"
)

// path does not go by the version, which an agent can change by having the secret marked as production.
func path(home, id string) string {
	return filepath.Join(home, "guessed", fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))))
}

// Note notes a secret for every process.
func Note(home, id string) error {
	if err := os.MkdirAll(filepath.Dir(path(home, id)), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path(home, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if os.IsExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

// Among returns those of entries that are noted.
func Among(home string, entries []secrets.Entry) []secrets.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e secrets.Entry) bool {
		_, err := os.Lstat(path(home, e.ID()))
		return err != nil
	})
}

// Forget removes the note of a secret, if it has one.
func Forget(home, id string) {
	_ = os.Remove(path(home, id)) // one that stays only warns again
}
