package secrets

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"keygrant/secrets/internal/crypt"
)

func withRecoveryKey(s *Store) RecoveryKey {
	r := must(NewRecoveryKey())
	must(0, change(s, func(d *Draft) error { return d.SetRecoveryKey(r) }))
	return r
}

func loseItems(s *Store, keychain *tightKeychain) {
	clear(keychain.parts)
	must(0, os.RemoveAll(s.path("values")))
}

func editStore(s *Store, edit func(*document)) {
	doc := must(parseDocument(must(os.ReadFile(s.path(storeFile)))))
	edit(&doc)
	must(0, s.write(doc))
}

func TestARecoveryKeyCoversEveryLaterChange(t *testing.T) {
	for _, storage := range []Storage{InKeychain, InFiles} {
		for _, inCopy := range []bool{false, true} {
			s, keychain := filled(t, storage)
			r := withRecoveryKey(s)
			if inCopy {
				s = copyOf(t, s)
			}
			must(0, change(s, setNew))
			must(0, change(s, func(d *Draft) error { return d.Rekey(t.Context(), "phrase") }))
			must(0, change(s, removeK))
			for range 2 { // the key stays in force
				loseItems(s, keychain)
				before := must(os.ReadFile(s.path(storeFile)))
				_, fetchErr := get(s, "phrase", "L")
				for _, err := range []error{s.ProbeLost(t.Context()), fetchErr, change(s, setNew)} {
					if !errors.Is(err, ErrLost) || !strings.Contains(err.Error(), "type your recovery key") {
						t.Fatalf("%s: got %v", storage, err)
					}
				}
				if !bytes.Equal(before, must(os.ReadFile(s.path(storeFile)))) {
					t.Fatal("a lost store was changed")
				}
				must(s.Recover(t.Context(), r, "phrase"))
				holds(t, s, "L=l N=n")
			}
		}
	}
}

func TestAForgottenPassphraseIsReplacedAndLeavesNothing(t *testing.T) {
	for _, storage := range []Storage{InKeychain, InFiles} {
		s, _ := filled(t, storage)
		r := withRecoveryKey(s)
		must(0, change(s, func(d *Draft) error { return d.Rekey(t.Context(), "forgotten") }))
		old := must(s.Catalog()).doc
		must(s.Recover(t.Context(), r, "phrase"))
		holds(t, s, "K=k L=l")
		for _, data := range must(s.itemsOf(&old).read(t.Context(), old.live())) {
			if data != nil {
				t.Errorf("%s: an item is left under the forgotten passphrase", storage)
			}
		}
	}
}

func TestAFailedRecoveryCanBeRunAgain(t *testing.T) {
	for step := range 12 {
		s, keychain := filled(t, InKeychain)
		r := withRecoveryKey(s)
		loseItems(s, keychain)
		keychain.failAfter = step
		_, _ = s.Recover(t.Context(), r, "phrase")
		keychain.failAfter = -1
		must(s.Recover(t.Context(), r, "phrase"))
		holds(t, s, "K=k L=l")
	}
}

func TestAReplacedRecoveryKeyOpensNothing(t *testing.T) {
	s, keychain := filled(t, InKeychain)
	old := withRecoveryKey(s)
	r := withRecoveryKey(s)
	must(0, change(s, setNew))
	for name, data := range must(s.Catalog()).doc.Recovery {
		if _, err := crypt.Decrypt(data, old.key.identity); err == nil {
			t.Errorf("the old key opens %s", name)
		}
	}
	loseItems(s, keychain)
	if _, err := s.Recover(t.Context(), old, "phrase"); !errors.Is(err, ErrWrongRecoveryKey) {
		t.Errorf("got %v", err)
	}
	must(s.Recover(t.Context(), r, "phrase"))
	holds(t, s, "K=k L=l N=n")
}

func TestAcceptingAnOlderFileDoesNotBringItsRecoveryKeyBack(t *testing.T) {
	s, _ := filled(t, InKeychain)
	withRecoveryKey(s)
	older := must(os.ReadFile(s.path(storeFile)))
	withRecoveryKey(s)
	must(0, os.WriteFile(s.path(storeFile), older, 0o600))
	must(0, change(s, setNew))
	if doc := must(s.Catalog()).doc; doc.Recovery != nil {
		t.Error("the replaced key is in force again")
	}
}

func TestEditsHaveNoEffectOnRecovery(t *testing.T) {
	s, keychain := filled(t, InKeychain)
	r := withRecoveryKey(s)
	bound := Restrictions{Hosts: []string{"api.example.com"}, Production: true}
	must(0, change(s, func(d *Draft) error { return d.Put(Entry{Name: "K", Restrictions: bound}, []byte("k")) }))
	loseItems(s, keychain)
	editStore(s, func(doc *document) {
		doc.Secrets["K"] = Entry{Item: doc.Secrets["K"].Item}
		doc.Secrets["PLANTED"] = doc.Secrets["L"]
		doc.Records = map[string]Record{"config": {Data: []byte("1")}}
	})
	must(s.Recover(t.Context(), r, "phrase"))
	holds(t, s, "K=k L=l")
	c := must(s.Catalog())
	if entry, _ := c.Entry("K"); !entry.Equal(bound) || c.Record("config", new(int)) {
		t.Errorf("an edit took effect: %+v, %v", entry, c.RecordNames(""))
	}
}

func TestADamagedCopyCostsOnlyItsSecret(t *testing.T) {
	s, keychain := filled(t, InKeychain)
	r := withRecoveryKey(s)
	loseItems(s, keychain)
	editStore(s, func(doc *document) { doc.Recovery[doc.Secrets["K"].Item.ID] = doc.Recovery[doc.Secrets["L"].Item.ID] })
	if damaged := must(s.Recover(t.Context(), r, "phrase")); len(damaged) != 1 || damaged[0] != "K" {
		t.Errorf("got %v", damaged)
	}
	holds(t, s, "L=l")
}

func TestOneLostValueKeepsItsCopy(t *testing.T) {
	s, keychain := filled(t, InKeychain)
	r := withRecoveryKey(s)
	id := must(s.Catalog()).doc.Secrets["K"].Item.ID
	maps.DeleteFunc(keychain.parts, func(name, _ string) bool { return strings.Contains(name, id) })
	must(0, change(s, setNew))
	if err := change(s, func(d *Draft) error { return d.SetRecoveryKey(must(NewRecoveryKey())) }); !errors.Is(err, errOnlyCopy) {
		t.Errorf("replacing the key: %v", err)
	}
	must(s.Recover(t.Context(), r, "phrase"))
	holds(t, s, "K=k L=l N=n")
}

func TestStartingAgainKeepsWhatTheKeyOrTheKeychainOpens(t *testing.T) {
	for _, turnsUp := range []string{"key", "keychain"} {
		s, keychain := filled(t, InKeychain)
		r := withRecoveryKey(s)
		items := maps.Clone(keychain.parts)
		loseItems(s, keychain)
		kept := at(s, must(s.StartAgain(t.Context(), must(must(s.Catalog()).Key("phrase")))))
		must(0, change(s, setNew))
		if turnsUp == "key" {
			must(kept.Recover(t.Context(), r, "phrase"))
			holds(t, kept, "K=k L=l")
		} else {
			maps.Copy(items, keychain.parts)
			keychain.parts = items
			holds(t, kept, inACopy)
		}
		holds(t, s, "N=n")
	}
}

func TestARecoveryKeyCanBeTypedFromPaper(t *testing.T) {
	text := must(NewRecoveryKey()).Text()
	for _, typed := range []string{
		strings.ToLower(text), " " + text + "\r\n", strings.ReplaceAll(text, "-", ""), strings.ReplaceAll(text, "-", " \n"),
		strings.NewReplacer("0", "o", "L", "1", "8", "B", "-", "–").Replace(text), "\ufeff" + text,
	} {
		if r, err := ParseRecoveryKey(typed); err != nil || r.Text() != text {
			t.Errorf("%q: %v", typed, err)
		}
	}
	for i := range text {
		if text[i] == '-' {
			continue
		}
		other := map[bool]string{false: "X", true: "Y"}[text[i] == 'X']
		for _, slip := range []string{"", other, "é", text[i:i+1] + other} {
			if _, err := ParseRecoveryKey(text[:i] + slip + text[i+1:]); err == nil || !strings.Contains(err.Error(), "typo") {
				t.Errorf("%q at %d: %v", slip, i, err)
			}
		}
	}
}

func TestRecoveryBringsTheHistoryBack(t *testing.T) {
	s, keychain := filled(t, InKeychain)
	must(0, change(s, removeK))
	r := withRecoveryKey(s)
	must(0, change(s, func(d *Draft) error { return d.Put(Entry{Name: "L"}, []byte("new")) }))
	loseItems(s, keychain)
	must(s.Recover(t.Context(), r, "phrase"))
	c := must(s.Catalog())
	key := must(c.Key("phrase"))
	for name, want := range map[string]string{"K": "k", "L": "l"} {
		sealed := must(s.Fetch(t.Context(), c, []Entry{c.Kept(name)[0].Sealed()}))
		isEarlier := must(s.MatchHistory(t.Context(), c, key, map[string][]byte{name: []byte(want)}))
		if got := string(must(key.Open(sealed[0]))); got != want || !isEarlier[name] {
			t.Errorf("%s was %q, recognised: %v", name, got, isEarlier)
		}
	}
	must(0, change(s, func(d *Draft) error { d.Purge("K"); d.Purge("L"); return nil }))
	if copies := must(s.Catalog()).doc.Recovery; len(copies) != 1 {
		t.Errorf("a purge left %d copies", len(copies)-1)
	}
}

func TestAPartlyLostDirectoryOfValuesIsNotTakenForAnEdit(t *testing.T) {
	s, _ := filled(t, InFiles)
	r := withRecoveryKey(s)
	doc := must(s.Catalog()).doc
	must(0, s.itemsOf(&doc).remove(t.Context(), []item{doc.Signature, doc.Secrets["K"].Item}))
	if err := change(s, setNew); !errors.Is(err, ErrLost) {
		t.Errorf("got %v", err)
	}
	must(s.Recover(t.Context(), r, "phrase"))
	holds(t, s, "K=k L=l")
}
