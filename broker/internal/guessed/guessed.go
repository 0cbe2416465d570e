// Package guessed records that a reply contained part of a secret, so that prompts can warn of it. The record stays until
// a person replaces the secret, or allows a prompt that shows the warning.
//
// Each record is an empty file in the home. It can only add a warning, so it needs no signature.
package guessed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"keygrant/secrets"
)

// path uses the secret's ID and not its version, because an agent can change the version by getting the secret marked as production.
func path(home, id string) string {
	return filepath.Join(home, "guessed", fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))))
}

// Note creates the record for a secret. Every process sees it.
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

// Among returns the entries that have a record.
func Among(home string, entries []secrets.Entry) []secrets.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e secrets.Entry) bool {
		_, err := os.Lstat(path(home, e.ID()))
		return err != nil
	})
}

// Forget removes a secret's record, if it has one.
func Forget(home, id string) {
	_ = os.Remove(path(home, id)) // if this fails, the next prompt just warns again
}
