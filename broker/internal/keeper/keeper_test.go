package keeper

import (
	"errors"
	"testing"

	"keygrant/secrets"
)

func TestOnlyALiveApprovalOpensAndOnlyWhatItIsFor(t *testing.T) {
	secrets.WorkFactor = 1
	ctx, store := t.Context(), secrets.Open(t.TempDir())
	never := func() (string, error) { return "", nil }
	k, issuer := New(store, never)
	_, stranger := New(store, never)
	ignore := func(error) {}
	put := func(d *secrets.Draft) error {
		return errors.Join(d.Put(secrets.Entry{Name: "A"}, []byte("a")), d.Put(secrets.Entry{Name: "B"}, []byte("b")))
	}
	if err := errors.Join(k.Create(ctx, secrets.InFiles, "passphrase"), k.Change(ctx, issuer.Approve(ChangeStore, nil, ignore), put)); err != nil {
		t.Fatal(err)
	}
	c, _ := store.Catalog()
	sealed, _ := k.Fetch(ctx, Use{Catalog: c, Entries: c.Entries()[:1]})
	approved := issuer.Approve(NoCapability, sealed, ignore)
	if values, err := k.Open(approved); err != nil || len(values) != 1 || string(values["A"]) != "a" {
		t.Fatalf("got %q, %v", values, err)
	}
	_, shareErr := k.ShareKey(approved)
	_, signErr := k.SignAnswer(approved, nil)
	for _, err := range []error{shareErr, signErr, k.Change(ctx, approved, put)} {
		if !errors.Is(err, errNotApproved) {
			t.Errorf("an approval of a value gave more: %v", err)
		}
	}
	approved.Done(nil)
	for name, a := range map[string]*Approval{
		"nil": nil, "zero": {}, "done": approved, "a change's": issuer.Approve(ChangeStore, nil, ignore), "another keeper's": stranger.Approve(NoCapability, sealed, ignore),
	} {
		if values, err := k.Open(a); values != nil || !errors.Is(err, errNotApproved) {
			t.Errorf("%s: got %q, %v", name, values, err)
		}
	}
}
