package secrets

import "testing"

func TestErasingACopyLeavesTheOriginalWhole(t *testing.T) {
	s, _ := filled(t, InKeychain)
	before, other := state(s), copyOf(t, s)
	leftIn := must(other.Erase(t.Context(), must(other.Catalog())))
	if leftIn == "" || must(other.Catalog()).Exists() {
		t.Errorf("the copy is still there, or does not say that it left the items: %q", leftIn)
	}
	if after := state(s); after != before {
		t.Errorf("the original had %s, and has %s", before, after)
	}
}

func TestOnlyTheStoreThatWasShownIsErased(t *testing.T) {
	s, _ := filled(t, InKeychain)
	shown := must(s.Catalog())
	must(0, change(s, func(d *Draft) error { return d.Put(Entry{Name: "NEW"}, []byte("new")) }))
	before := state(s)
	if _, err := s.Erase(t.Context(), shown); err == nil || state(s) != before {
		t.Errorf("a secret that came later was erased: %v", err)
	}
}
