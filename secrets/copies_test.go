package secrets

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// filled returns a home with the secrets K and L, a phone and a standing grant.
func filled(t *testing.T, storage Storage) (*Store, *tightKeychain) {
	s, _, keychain := newStore(t, storage, "phrase")
	must(0, change(s, func(d *Draft) error {
		return errors.Join(d.Put(Entry{Name: "K"}, []byte("k")), d.Put(Entry{Name: "L"}, []byte("l")),
			d.PutRecord("phone", 1, []byte("pairing")), d.PutRecord("grant", 1, []byte("grant")))
	}))
	return s, keychain
}

func change(s *Store, edit func(*Draft) error) error {
	return s.Change(context.Background(), must(must(s.Catalog()).Key("phrase")), edit)
}

func at(s *Store, home string) *Store { return &Store{home: home, keychain: s.keychain} }

func copyOf(t *testing.T, s *Store) *Store {
	other := at(s, filepath.Join(t.TempDir(), "copy"))
	must(0, os.CopyFS(other.home, os.DirFS(s.home)))
	return other
}

// state says all that a home can still do.
func state(s *Store) string {
	ctx, c := context.Background(), must(s.Catalog())
	if err := s.Verify(ctx, c); err != nil {
		return err.Error()
	}
	var words []string
	for _, name := range c.Names() {
		value, _ := get(s, "phrase", name)
		words = append(words, name+"="+value)
	}
	if pairing, err := s.Private(ctx, c, must(c.Key("phrase")), "phone"); err == nil {
		words = append(words, string(pairing))
	}
	if s.IsRecordValid(ctx, c, "grant") {
		words = append(words, "grant")
	}
	return strings.Join(words, " ")
}

func holds(t *testing.T, s *Store, want string) {
	t.Helper()
	if got := state(s); got != want {
		t.Fatalf("the home holds %q, want %q", got, want)
	}
}

const everything, inACopy = "K=k L=l pairing grant", "K=k L=l pairing"

func setNew(d *Draft) error  { return d.Put(Entry{Name: "N"}, []byte("n")) }
func removeK(d *Draft) error { d.Remove("K"); return nil }

// asVersion1 rewrites a home as it was stored before copies were told apart.
func asVersion1(s *Store, keychain *tightKeychain) {
	c := must(s.Catalog())
	doc := c.doc
	doc.Directory, doc.Path, doc.Fallbacks = "", "", nil
	seal := ed25519.Sign(must(c.Key("phrase")).signer, must(doc.signedBytes()))
	must(0, s.itemsOf(&doc).write(context.Background(), map[item][]byte{doc.Signature: seal}))
	must(0, s.write(doc))
	maps.DeleteFunc(keychain.parts, func(name, _ string) bool {
		return strings.HasPrefix(name, "homes") || strings.HasPrefix(name, doc.ID+doc.ID)
	})
}

func TestNeitherHomeHarmsTheOther(t *testing.T) {
	through := func(edit func(*Draft) error) func(*Store) error {
		return func(s *Store) error { return change(s, edit) }
	}
	writes := map[string]func(*Store) error{
		"set": through(setNew), "rm": through(removeK),
		"replace":    through(func(d *Draft) error { return d.Put(Entry{Name: "K"}, []byte("new")) }),
		"unpair":     through(func(d *Draft) error { d.RemoveRecord("phone"); return nil }),
		"passphrase": through(func(d *Draft) error { d.RemoveRecord("grant"); return d.Rekey(t.Context(), "phrase") }),
		"revoke":     func(s *Store) error { return s.VoidRecord(t.Context(), must(s.Catalog()), "grant") },
	}
	after := map[string]string{
		"set": "K=k L=l N=n pairing", "rm": "L=l pairing", "replace": "K=new L=l pairing", "unpair": "K=k L=l", "passphrase": inACopy, "revoke": inACopy,
	}
	for name, write := range writes {
		for _, kind := range []string{"keychain", "version 1", "files"} {
			if kind == "version 1" && name == "revoke" {
				continue // neither knows that it is the copy, so both lose the grant
			}
			t.Run(name+" in "+kind, func(t *testing.T) {
				for first := range 2 {
					original, keychain := filled(t, map[bool]Storage{true: InFiles, false: InKeychain}[kind == "files"])
					if kind == "version 1" {
						asVersion1(original, keychain)
					}
					homes := []*Store{original, copyOf(t, original)}
					holds(t, original, everything)
					for _, i := range []int{first, 1 - first} {
						other := state(homes[1-i])
						must(0, write(homes[i]))
						holds(t, homes[1-i], other)
						if got := strings.TrimSuffix(state(homes[i]), " grant"); got != after[name] {
							t.Fatalf("home %d holds %q, want %q", i, got, after[name])
						}
					}
				}
			})
		}
	}
}

func TestACopyCannotKeepAGrantFromBeingRevoked(t *testing.T) {
	s, _ := filled(t, InKeychain)
	other := copyOf(t, s)
	holds(t, other, inACopy)
	must(0, change(other, removeK))
	holds(t, other, "L=l pairing")
	holds(t, copyOf(t, other), "L=l pairing")
}

// needsLink reports whether a case cannot run here, as Windows lets few users make a link.
func needsLink(name string) bool { return runtime.GOOS == "windows" && strings.Contains(name, "link") }

func TestTheSameHomeByAnotherPathKeepsEverythingAndLeavesNothing(t *testing.T) {
	for name, relocate := range map[string]func(from, to string) (string, error){
		"moved":  func(from, to string) (string, error) { return to, os.Rename(from, to) },
		"linked": func(from, to string) (string, error) { return to, os.Symlink(from, to) },
		"moved, with a link left": func(from, to string) (string, error) {
			return from, errors.Join(os.Rename(from, to), os.Symlink(to, from))
		},
		"restored": func(from, to string) (string, error) {
			return from, errors.Join(os.Rename(from, to), os.CopyFS(from, os.DirFS(to)))
		},
	} {
		if needsLink(name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s, keychain := filled(t, InKeychain)
			before := must(s.Catalog()).doc
			s = at(s, must(relocate(s.home, filepath.Join(t.TempDir(), "elsewhere"))))
			holds(t, s, everything)
			must(0, change(s, removeK))
			holds(t, s, "L=l pairing grant")
			id := before.Secrets["K"].Item.ID
			if keychain.parts[before.ID+id+".1"] != "" || strings.Contains(string(must(os.ReadFile(s.path(storeFile)))), id) {
				t.Error("the removed value is still stored")
			}
		})
	}
}

func TestAnOlderCopyInTheHomesPlaceIsNoticedAndLosesNoSecret(t *testing.T) {
	for _, how := range []string{"file", "directory", "link", "copy that has changed", "version 1"} {
		if needsLink(how) {
			continue
		}
		t.Run(how, func(t *testing.T) {
			s, keychain := filled(t, InKeychain)
			if how == "version 1" {
				asVersion1(s, keychain)
			}
			older := copyOf(t, s)
			if how == "copy that has changed" {
				must(0, change(older, func(*Draft) error { return nil }))
			}
			must(0, change(s, func(d *Draft) error { d.RemoveRecord("phone"); return removeK(d) }))
			newer := must(os.ReadFile(s.path(storeFile)))
			switch how {
			case "file":
				must(0, os.Rename(older.path(storeFile), s.path(storeFile)))
			case "link":
				must(0, errors.Join(os.RemoveAll(s.home), os.Symlink(older.home, s.home)))
			default:
				must(0, errors.Join(os.RemoveAll(s.home), os.Rename(older.home, s.home)))
			}
			holds(t, s, ErrTampered.Error())
			must(0, change(s, func(d *Draft) error { d.RemoveRecord("phone"); d.RemoveRecord("grant"); return nil }))
			holds(t, s, "K=k L=l")
			must(0, os.WriteFile(s.path(storeFile), newer, 0o600))
			holds(t, s, ErrTampered.Error())
		})
	}
}

func TestAHomeMovedAsideAndItsCopyInItsPlaceBothWork(t *testing.T) {
	for first := range 2 {
		s, _ := filled(t, InKeychain)
		aside := at(s, filepath.Join(t.TempDir(), "aside"))
		must(0, errors.Join(os.Rename(s.home, aside.home), os.CopyFS(s.home, os.DirFS(aside.home))))
		homes, want := []*Store{s, aside}, []string{everything, inACopy}
		for _, i := range []int{first, 1 - first} {
			must(0, change(homes[i], removeK))
			want[i] = strings.TrimPrefix(want[i], "K=k ")
			holds(t, s, want[0])
			holds(t, aside, want[1])
		}
	}
}

// The sample is a home, and the keychain as it was after the original had removed K.
func TestTheSampleWithSparesOpens(t *testing.T) {
	keychain := &tightKeychain{failAfter: -1}
	must(0, json.Unmarshal(must(os.ReadFile("testdata/spares/keychain.json")), &keychain.parts))
	s := copyOf(t, &Store{home: "testdata/spares", keychain: keychain})
	holds(t, s, inACopy)
	must(0, change(s, setNew))
	holds(t, s, "K=k L=l N=n pairing")
}

func TestAnEditedCopyIsNoticed(t *testing.T) {
	s, _ := filled(t, InKeychain)
	other := copyOf(t, s)
	doc := must(other.Catalog()).doc
	doc.Records = map[string]Record{"config": {Data: []byte("1")}}
	// Whoever can read the home can sign, but only the keychain has the key of the spares.
	doc.Fallbacks[doc.Signature.ID] = ed25519.Sign(must(must(s.Catalog()).Key("phrase")).signer, must(doc.signedBytes()))
	must(0, other.write(doc))
	holds(t, other, ErrTampered.Error())
	must(0, change(s, setNew))
	holds(t, other, ErrTampered.Error())
}

func TestAFailureWhileEitherHomeWritesLosesNothing(t *testing.T) {
	for step := range 8 {
		for writer := range 2 {
			s, keychain := filled(t, InKeychain)
			homes := []*Store{s, copyOf(t, s)}
			want := []string{everything, inACopy}
			keychain.failAfter = step
			if change(homes[writer], removeK) == nil {
				want[writer] = strings.TrimPrefix(want[writer], "K=k ")
			}
			keychain.failAfter = -1
			holds(t, homes[0], want[0])
			holds(t, homes[1], want[1])
		}
	}
}
