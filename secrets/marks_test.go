package secrets

import (
	"context"
	"slices"
	"testing"
)

func marksOf(s *Store) (names []string) {
	for _, entry := range must(s.Catalog()).Entries() {
		if entry.IsProduction() {
			names = append(names, entry.Name)
		}
	}
	return names
}

func mark(d *Draft) error {
	_, err := d.Mark(context.Background(), nil)
	return err
}

func TestAFailedUpgradeLosesNothingAndIsTriedAgain(t *testing.T) {
	for step := range 8 {
		s, keychain := filled(t, InKeychain)
		must(0, change(s, func(d *Draft) error {
			d.doc.Marked = false
			return d.Put(Entry{Name: "PROD_K"}, []byte("k"))
		}))
		keychain.failAfter = step
		err := change(s, mark)
		keychain.failAfter = -1
		holds(t, s, "K=k L=l PROD_K=k pairing grant")
		if must(s.Catalog()).HasMarks() != (err == nil) {
			t.Fatalf("after %v at step %d, HasMarks is %t", err, step, err != nil)
		}
		must(0, change(s, mark))
		if got := marksOf(s); !slices.Equal(got, []string{"K", "PROD_K"}) {
			t.Fatalf("the mark is on %q", got)
		}
	}
}

func TestASecretWhoseValueIsGoneCanBeMarked(t *testing.T) {
	ctx := context.Background()
	s, _ := filled(t, InKeychain)
	c := must(s.Catalog())
	must(0, s.itemsOf(&c.doc).remove(ctx, []item{c.doc.Secrets["K"].Item}))
	must(0, change(s, func(d *Draft) error {
		_, err := d.Mark(ctx, []string{"K"})
		return err
	}))
	if got := marksOf(s); !slices.Equal(got, []string{"K"}) {
		t.Fatalf("the mark is on %q", got)
	}
}
