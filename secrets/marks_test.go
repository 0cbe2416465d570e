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

func TestAMarkedSecretsEarlierValueMarksAnother(t *testing.T) {
	put := func(entry Entry, value string) func(*Draft) {
		return func(d *Draft) { must(0, d.Put(entry, []byte(value))) }
	}
	marked := Entry{Name: "M"}.WithMark(true, false)
	replace, reuse := put(marked, "new"), put(Entry{Name: "N"}, "old")
	remove, purge := func(d *Draft) { d.Remove("M") }, func(d *Draft) { d.Purge("M") }
	for name, test := range map[string]struct {
		changes [][]func(*Draft)
		want    []string
	}{
		"replaced":                   {[][]func(*Draft){{replace}, {reuse}}, []string{"M", "N"}},
		"replaced twice":             {[][]func(*Draft){{replace}, {put(marked, "newer")}, {reuse}}, []string{"M", "N"}},
		"replaced in that change":    {[][]func(*Draft){{replace, reuse}}, []string{"M", "N"}},
		"removed":                    {[][]func(*Draft){{remove}, {reuse}}, []string{"N"}},
		"removed in that change":     {[][]func(*Draft){{remove, reuse}}, []string{"N"}},
		"removed and stored again":   {[][]func(*Draft){{remove}, {put(Entry{Name: "M"}, "old")}}, []string{"M"}},
		"purged":                     {[][]func(*Draft){{replace}, {purge}, {reuse}}, nil},
		"stored again with no mark":  {[][]func(*Draft){{put(Entry{Name: "M"}, "old")}}, nil},
		"an unmarked secret's value": {[][]func(*Draft){{put(Entry{Name: "K"}, "new k")}, {put(Entry{Name: "N"}, "k")}}, []string{"M"}},
	} {
		s, _ := filled(t, InKeychain)
		for _, edits := range slices.Insert(test.changes, 0, []func(*Draft){put(marked, "old")}) {
			must(0, change(s, func(d *Draft) error {
				for _, edit := range edits {
					edit(d)
				}
				return mark(d)
			}))
		}
		if got := marksOf(s); !slices.Equal(got, test.want) {
			t.Errorf("%s: the mark is on %q, want %q", name, got, test.want)
		}
	}
}
