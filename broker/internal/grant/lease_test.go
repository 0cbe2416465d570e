package grant

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"keygrant/internal/sys/control"
)

// No socket tells the table here, as none does a process that was suspended.
func TestTheNextLookAtTheFileEndsALease(t *testing.T) {
	revoke := func(home string) error {
		return New(home, nil).WriteRevocation(t.Context(), control.Revocation{Secrets: []string{"K"}})
	}
	for name, change := range map[string]func(home string) error{
		"a revocation": revoke,
		"removal":      func(home string) error { return os.Remove(filepath.Join(home, revocationsFile)) },
		"damage":       func(home string) error { return os.WriteFile(filepath.Join(home, revocationsFile), []byte("{"), 0o600) },
	} {
		home, old := t.TempDir(), time.Now().Add(-time.Hour)
		if err := errors.Join(revoke(home), os.Chtimes(filepath.Join(home, revocationsFile), old, old)); err != nil {
			t.Fatal(err)
		}
		table := New(home, nil)
		leased := table.Lease(t.Context(), []string{"K"})
		table.Poll()
		if leased.Err() != nil || table.cached.Load() == nil {
			t.Fatalf("%s: an unchanged file ended the lease, or is read each time", name)
		}
		if err := change(home); err != nil {
			t.Fatal(err)
		}
		table.Poll()
		if !errors.Is(context.Cause(leased), ErrRevoked) {
			t.Errorf("the lease outlived %s", name)
		}
	}
}
