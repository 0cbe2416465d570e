package secrets

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

// A smallKeychain has room for so many entries.
type smallKeychain struct {
	*tightKeychain
	quota int
}

func (k smallKeychain) put(ctx context.Context, home, name, text string) error {
	if len(k.parts) >= k.quota {
		return keyringError(windows.ERROR_NOT_ENOUGH_MEMORY)
	}
	return k.tightKeychain.put(ctx, home, name, text)
}

func TestAFullCredentialManagerIsNamedAndGetsItsRoomBack(t *testing.T) {
	s, keychain := filled(t, InKeychain)
	before := maps.Clone(keychain.parts)
	s.keychain = smallKeychain{keychain, len(before) + 3}
	err := change(s, func(d *Draft) error { return d.Put(Entry{Name: "N"}, make([]byte, 20_000)) })
	if err == nil || !strings.Contains(err.Error(), "Credential Manager is full") || errors.Is(err, ErrUnreachable) {
		t.Fatalf("got %v", err)
	}
	if !maps.Equal(keychain.parts, before) {
		t.Fatal("part of the value is left")
	}
	must(0, change(s, removeK))
	holds(t, s, "L=l pairing grant")
}
