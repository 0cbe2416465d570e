package secrets

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	WorkFactor = 4
	os.Exit(m.Run())
}

// A tightKeychain has the limits of both Windows and macOS, and can fail.
type tightKeychain struct {
	mu        sync.Mutex
	parts     map[string]string
	failAfter int // writes and removals; negative for never
}

func (k *tightKeychain) ready(context.Context) error { return nil }

func (k *tightKeychain) get(_ context.Context, home, name string) (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if text, ok := k.parts[home+name]; ok {
		return text, nil
	}
	return "", errAbsent
}

func (k *tightKeychain) put(_ context.Context, home, name, text string) error {
	macCommand := fmt.Sprintf("add-generic-password -U -s %s -a %s -w 'go-keyring-base64:%s'\n", service(home), name, base64.StdEncoding.EncodeToString([]byte(text)))
	if len(text) > 2560 || len(macCommand) > 4096 {
		return errors.New("too big")
	}
	return k.change(func() { k.parts[home+name] = text })
}

func (k *tightKeychain) remove(_ context.Context, home, name string) error {
	return k.change(func() { delete(k.parts, home+name) })
}

func (k *tightKeychain) change(do func()) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failAfter == 0 {
		return ErrUnreachable
	}
	k.failAfter--
	do()
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newStore(t *testing.T, storage Storage, passphrase string) (*Store, *Key, *tightKeychain) {
	keychain := &tightKeychain{parts: map[string]string{}, failAfter: -1}
	s := &Store{home: must(filepath.EvalSymlinks(t.TempDir())), keychain: keychain}
	return s, must(s.Create(t.Context(), storage, passphrase)), keychain
}

func put(s *Store, key *Key, name, value string) error {
	return s.Change(context.Background(), key, func(d *Draft) error { return d.Put(Entry{Name: name}, []byte(value)) })
}

func get(s *Store, passphrase, name string) (string, error) {
	c, err := s.Catalog()
	if err != nil {
		return "", err
	}
	key, err := c.Key(passphrase)
	if err != nil {
		return "", err
	}
	entry, _ := c.Entry(name)
	sealed, err := s.Fetch(context.Background(), c, []Entry{entry})
	if err != nil {
		return "", err
	}
	value, err := key.Open(sealed[0])
	return string(value), err
}

func TestValuesComeBackExactly(t *testing.T) {
	noise := make([]byte, MaxValue+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, storage := range []Storage{InKeychain, InFiles} {
		s, key, _ := newStore(t, storage, "pass phrase")
		for _, value := range []string{"  a\r\nb\n", "\x00", string(noise[:2561]), string(noise[:8192]), string(noise[:MaxValue])} {
			must(0, put(s, key, "K", value))
			if got := must(get(s, "pass phrase", "K")); got != value {
				t.Errorf("%s: %d bytes came back as %d", storage, len(value), len(got))
			}
		}
		if err := put(s, key, "K", string(noise)); err == nil || !strings.Contains(err.Error(), "64 KiB") {
			t.Errorf("one byte too many: %v", err)
		}
	}
}

func TestFailureAtAnyStepLosesNothingAndLeavesNothing(t *testing.T) {
	long := strings.Repeat("x", 3000)
	for name, edit := range map[string]func(*Draft) error{
		"replace": func(d *Draft) error { return d.Put(Entry{Name: "K"}, []byte(long+"new")) },
		"rekey":   func(d *Draft) error { return d.Rekey(context.Background(), "new phrase") },
	} {
		for step := range 9 {
			s, key, keychain := newStore(t, InKeychain, "")
			must(0, put(s, key, "K", long+"old"))
			keychain.failAfter = step
			err := s.Change(t.Context(), key, edit)
			keychain.failAfter = -1

			want := long + "old"
			if err == nil && name == "replace" {
				want = long + "new"
			}
			c := must(s.Catalog())
			if got := must(get(s, "new phrase", "K")); got != want || s.Verify(t.Context(), c) != nil {
				t.Fatalf("%s, failing at step %d with %v: the value ends %q", name, step, err, got[3000:])
			}
			must(0, s.Change(t.Context(), must(c.Key("new phrase")), func(d *Draft) error { d.Purge("K"); return nil }))
			if len(keychain.parts) != 3 {
				t.Errorf("%s, failing at step %d: %d parts are left, want only the seal, the spares' key and the note of the path", name, step, len(keychain.parts))
			}
		}
	}
}

func TestRekeyMakesTheOldKeyUseless(t *testing.T) {
	s, old, _ := newStore(t, InKeychain, "")
	must(0, put(s, old, "K", "value"))
	must(0, s.Change(t.Context(), old, func(d *Draft) error { return d.Rekey(t.Context(), "caf\u00e9 phrase") }))
	c := must(s.Catalog())
	entry, _ := c.Entry("K")
	if _, err := old.Open(must(s.Fetch(t.Context(), c, []Entry{entry}))[0]); err == nil {
		t.Error("the old key opens the value")
	}
	if err := put(s, old, "L", "value"); !errors.Is(err, ErrChanged) {
		t.Errorf("writing with the old key: %v", err)
	}
	if _, err := c.Key("wrong"); !errors.Is(err, ErrWrongPassphrase) {
		t.Errorf("wrong passphrase: %v", err)
	}
	if got := must(get(s, "cafe\u0301 phrase", "K")); got != "value" {
		t.Errorf("got %q", got)
	}
	if bytes.Contains(must(os.ReadFile(s.path(storeFile))), []byte("AGE-SECRET-KEY")) {
		t.Error("the key is on disk in the clear")
	}
}

func TestEditsAreNoticed(t *testing.T) {
	s, key, _ := newStore(t, InKeychain, "")
	must(0, put(s, key, "PROD", "prod"))
	older := must(os.ReadFile(s.path(storeFile)))
	must(0, put(s, key, "TEST", "test"))
	swapped := strings.NewReplacer("PROD", "TEST", "TEST", "PROD").Replace(string(must(os.ReadFile(s.path(storeFile)))))

	for _, content := range []string{string(older), swapped} {
		must(0, os.WriteFile(s.path(storeFile), []byte(content), 0o600))
		if err := s.Verify(t.Context(), must(s.Catalog())); !errors.Is(err, ErrTampered) {
			t.Errorf("got %v", err)
		}
	}
	if got, err := get(s, "", "TEST"); err == nil {
		t.Errorf("TEST gave %q", got)
	}
}

func TestARunningProcessNoticesTheStoreThatItKnewPutBack(t *testing.T) {
	s, key, keychain := newStore(t, InKeychain, "")
	must(0, s.Verify(t.Context(), must(s.Catalog())))
	older := must(os.ReadFile(s.path(storeFile)))
	must(0, put(&Store{home: s.home, keychain: keychain}, key, "K", "value"))
	time.Sleep(20 * time.Millisecond) // file times tick
	must(0, os.WriteFile(s.path(storeFile), older, 0o600))
	if err := s.Verify(t.Context(), must(s.Catalog())); !errors.Is(err, ErrTampered) {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNeverAFreshStart(t *testing.T) {
	s, _, _ := newStore(t, InKeychain, "")
	good := string(must(os.ReadFile(s.path(storeFile))))
	for content, want := range map[string]string{
		"":                 "damaged",
		"{}":               "damaged",
		good[:len(good)/2]: "damaged",
		strings.Replace(good, `"version": 3`, `"version": 4`, 1): "newer keygrant",
		"remove it": "is missing",
	} {
		must(0, os.WriteFile(s.path(storeFile), []byte(content), 0o600))
		if content == "remove it" {
			must(0, os.Remove(s.path(storeFile)))
		}
		if _, err := s.Create(t.Context(), InKeychain, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzParseDocument(f *testing.F) {
	f.Add([]byte(`{"version":1,"secrets":{"K":{"item":{"id":"../x","parts":1}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := parseDocument(data)
		for _, it := range doc.live() {
			if err == nil && strings.ContainsAny(it.part(0), `/\`) {
				t.Fatalf("the item %q leaves its directory", it.ID)
			}
		}
	})
}
