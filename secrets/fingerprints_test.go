package secrets

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"keygrant/internal/redact"
)

const firstKey, secondKey, thirdKey = "k7Qz9wLp2xMadeUp4Tests", "Zq8madeUp3Vn5Xr1Tb7Hk2", "Rt5madeUp8Lw3Zc9Qm2Xv7"

// recognises checks the names that a new process gives the three keys, with - for none.
func recognises(t *testing.T, s *Store, want string) {
	t.Helper()
	f := must(redact.OpenFingerprints(s.home))
	names := []string{"-", "-", "-"}
	for i, value := range []string{firstKey, secondKey, thirdKey} {
		for _, m := range f.Find([]byte(value)) {
			names[i] = m.Name
		}
	}
	if got, err := strings.Join(names, " "), s.CheckFingerprints(must(s.Catalog())); got != want || err != nil {
		t.Fatalf("got %s (%v), want %s", got, err, want)
	}
}

func TestFingerprintsFollowEveryChange(t *testing.T) {
	s, key, _ := newStore(t, InKeychain, "")
	change := func(want string, edit func(*Draft) error) {
		t.Helper()
		must(0, s.Change(t.Context(), key, edit))
		key = must(must(s.Catalog()).Key(""))
		recognises(t, s, want)
	}
	managed := Entry{Name: "M", Restrictions: Restrictions{From: "op://vault/" + thirdKey + "/field"}}
	change("A - -", func(d *Draft) error { return d.Put(Entry{Name: "A"}, []byte(firstKey)) })
	change("A A -", func(d *Draft) error { return d.Put(Entry{Name: "A"}, []byte(secondKey)) })
	change("A A -", func(d *Draft) error { return d.Put(managed, []byte(managed.From)) })
	must(0, s.AddFingerprints(t.Context(), must(s.Catalog()), key, []redact.KnownValue{FetchedValue(managed, []byte(thirdKey))}))
	change("B B M", func(d *Draft) error {
		d.Rename("A", "B")
		return d.Keep(Entry{Name: "B"}, []byte(secondKey))
	})
	change("B B M", func(d *Draft) error { return d.Rekey(t.Context(), "") })

	copied := &Store{home: t.TempDir(), keychain: s.keychain}
	must(0, os.CopyFS(copied.home, os.DirFS(s.home)))
	must(0, put(copied, key, "C", "short"))
	change("B B M", func(d *Draft) error { d.Remove("B"); return nil })
	change("- - M", func(d *Draft) error { d.Purge("B"); return nil })
	change("- - -", func(d *Draft) error { d.Purge("M"); return nil })
	recognises(t, copied, "B B M")

	must(s.Erase(t.Context(), must(s.Catalog())))
	if _, err := os.Stat(s.path(redact.FingerprintFile)); err == nil {
		t.Error("the file outlives the store")
	}
}

func TestAnOlderOrForgedFileOfFingerprintsIsMadeAgain(t *testing.T) {
	s, key, _ := newStore(t, InKeychain, "")
	file := s.path(redact.FingerprintFile)
	must(0, put(s, key, "A", firstKey))
	older := must(os.ReadFile(file))
	must(0, put(s, key, "B", secondKey))
	c := must(s.Catalog())
	forged := []redact.KnownValue{{Name: "X", Unstored: true, Value: []byte(thirdKey)}}
	for _, spoil := range []func() error{
		func() error { return os.WriteFile(file, older, 0o600) }, // as after a crash
		func() error {
			return s.Fingerprints().Rewrite(nil, forged, c.doc.Signature.ID, func([]byte) []byte { return make([]byte, 64) })
		},
	} {
		if must(0, spoil()); s.CheckFingerprints(c) == nil {
			t.Fatal("it passes for complete")
		}
		must(0, s.AddFingerprints(t.Context(), c, key, nil))
		recognises(t, s, "A B -")
	}
}

func TestConcurrentCommitsKeepEveryFingerprint(t *testing.T) {
	s, key, keychain := newStore(t, InKeychain, "")
	var all sync.WaitGroup
	for i, value := range []string{firstKey, secondKey, thirdKey} {
		all.Go(func() { must(0, put(&Store{home: s.home, keychain: keychain}, key, fmt.Sprint("K", i), value)) })
	}
	all.Wait()
	recognises(t, s, "K0 K1 K2")
}
