//go:build unix

package secrets

import (
	"context"
	"strings"
	"testing"
)

// A macKeychain answers as the security tool does with one exit status.
type macKeychain struct {
	backend
	status int
}

func (k macKeychain) ready(context.Context) error { return securityState(k.status) }

func TestANewHomeOnAMacUsesFilesOnlyWithoutAKeychainToAsk(t *testing.T) {
	for status, want := range map[int]Storage{0: InKeychain, 36: InFiles, 37: InFiles, 50: InFiles, 51: "", 128: "", 1: "", -1: ""} {
		s := &Store{home: t.TempDir(), keychain: macKeychain{status: status}}
		if got, err := s.ChooseStorage(t.Context()); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("status %d: got %q, %v", status, got, err)
		}
	}
	_, err := homeItems{macKeychain{status: 36}, "home"}.read(t.Context(), []item{newItem(1)})
	if err == nil || !strings.Contains(err.Error(), "security unlock-keychain") {
		t.Errorf("an existing home over SSH: got %v", err)
	}
}
