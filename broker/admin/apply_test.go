package admin_test

import (
	"slices"
	"testing"

	"keygrant/broker/admin"
)

func TestAKeyIsRefusedAsANameOrADescription(t *testing.T) {
	p := newHome(t)
	const key = "ghp_madeUp0123456789madeUp0123456789abcd"
	for _, s := range []admin.Secret{{Name: key}, {Name: "NEW", Description: new("it is " + key)}} {
		s.Value = []byte(value)
		_, err := p.admin.Apply(t.Context(), s)
		fails(t, err, "holds a key")
	}
}

func TestAChangeAsksAgainIfItComesToMeanMore(t *testing.T) {
	p := newHome(t)
	locked := p.another()
	locked.dialog.will(after(func() { p.set(admin.Secret{Name: "NEW", Value: []byte(value)}) }, allow), deny)
	_, err := locked.admin.Apply(t.Context(), admin.Secret{Name: "NEW", Value: []byte("x")})
	fails(t, err, "denied")
	has(t, locked.dialog.last(), "Replace the secret NEW?")
}

func TestImportSharesAValueAndReplacesNone(t *testing.T) {
	p := newHome(t)
	in := func(text string) admin.Secret {
		return admin.Secret{Server: "shop", Name: "K", Value: []byte(text)}
	}
	done, err := p.admin.Apply(t.Context(), admin.Batch{Source: ".env", Secrets: []admin.Secret{in(value), in("b"), in("c"), in("b")}})
	var names []string
	for _, listed := range done.Secrets {
		names = append(names, listed.Name)
	}
	if err != nil || !slices.Equal(names, []string{"K", "SHOP_K", "SHOP_K_2", "SHOP_K"}) {
		t.Fatalf("%q, %v", names, err)
	}
}

func TestAnotherNameCannotUnbindAReference(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "BOUND", From: "op://dev/m/key", HostBinding: admin.HostBinding{Hosts: []string{"api.example.com"}}})
	p.dialog.will(deny)
	_, err := p.admin.Apply(t.Context(), admin.Secret{Name: "FREE", From: "op://dev/m/key"})
	fails(t, err, "denied")
	has(t, p.dialog.last(), "same value as BOUND", "for any host")
}

func TestRemovingASecretThatWasRenamedDuringThePromptFails(t *testing.T) {
	p := newHome(t)
	other := p.another()
	other.dialog.will(allow)
	p.dialog.will(after(func() {
		if _, err := other.admin.Apply(t.Context(), admin.Rename{Dir: p.dir, From: "K", To: "NEW"}); err != nil {
			t.Error(err)
		}
	}, allow))
	fails(t, p.remove("K"), "no secret named K is stored")
}
