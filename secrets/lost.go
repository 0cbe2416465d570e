package secrets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// ErrLost means that store.json exists, but the items that it names do not. Such a store accepts only Recover and
// StartAgain, because any other change would destroy what recovery needs.
var ErrLost = errors.New("keygrant's items are gone")

// isLost reports whether the keychain has lost this home's items. A missing signature does not prove that: an older or
// edited store.json lacks its signature too.
func (s *Store) isLost(ctx context.Context, c *Catalog) (bool, error) {
	items := s.itemsOf(&c.doc)
	state, err := items.read(ctx, []item{c.doc.Signature, c.doc.fallbackKey()}) // no change removes the second
	if err != nil || state[0] != nil || state[1] != nil {
		return false, err
	}
	values, err := items.read(ctx, c.doc.valueItems())
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(values, isGone) && c.HasRecoveryKey() {
		return true, nil // trusting this store.json would drop the only copies of those values
	}
	if c.Storage() == InFiles {
		files, err := os.ReadDir(s.path("values"))
		return len(files) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)), nil
	}
	return len(slices.DeleteFunc(values, isGone)) == 0, nil
}

// checkLost returns ErrLost, with the next steps for the person, if the items are lost.
func (s *Store) checkLost(ctx context.Context, c *Catalog) error {
	if isLost, err := s.isLost(ctx, c); err != nil || !isLost {
		return err
	}
	if s.changedSince(c) {
		return ErrChanged
	}
	c.verified.Store(false)
	cause := "the keychain, which was reset or is not the one that this home was made with"
	if c.Storage() == InFiles {
		cause = s.path("values")
	}
	steps := "There is no recovery key"
	if c.HasRecoveryKey() {
		steps = "Run `keygrant restore` and type your recovery key. If that is lost too"
	}
	steps += ": restore a backup with `keygrant restore FILE`, or start again with `keygrant trust`"
	return fmt.Errorf("%w from %s. %s", ErrLost, cause, steps)
}

// noUnlockKey marks a context under which the keychain is not asked to unlock.
type noUnlockKey struct{}

// ProbeLost returns ErrLost if it can detect that within two seconds and with no prompt. Otherwise it returns nil. It
// is for commands that do not need the keychain.
func (s *Store) ProbeLost(ctx context.Context) error {
	c, err := s.Catalog()
	if err != nil || !c.Exists() {
		return nil //nolint:nilerr // the command reports it
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, noUnlockKey{}, true), 2*time.Second)
	defer cancel()
	if err := s.checkLost(ctx, c); errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

const lostPrefix = "lost-"

// LostHomes returns the directories where StartAgain has kept old stores, the earliest first. It skips links.
func (s *Store) LostHomes() (homes []string) {
	entries, _ := os.ReadDir(s.home) // there may be no home yet
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), lostPrefix) {
			homes = append(homes, s.path(entry.Name()))
		}
	}
	return homes
}

// StartAgain empties a store whose items are lost. It first copies store.json to a new directory, and returns its path:
// the recovery key or the keychain may still be found.
func (s *Store) StartAgain(ctx context.Context, key *Key) (kept string, err error) {
	err = s.locked(ctx, func(c *Catalog) error {
		if !key.Matches(c) || !errors.Is(s.checkLost(ctx, c), ErrLost) {
			return ErrChanged
		}
		kept = s.path(lostPrefix + time.Now().Format(time.DateOnly) + "-" + c.doc.Revision[:6])
		if err := os.MkdirAll(kept, 0o700); err != nil {
			return err
		}
		if err := (&Store{home: kept}).write(c.doc); err != nil {
			return err
		}
		// With a new ID, this home does not touch the old items if they come back.
		d := s.draft(&Catalog{}, key)
		d.doc.contents = c.doc.emptied(newID())
		return d.commit(ctx)
	})
	return kept, err
}
