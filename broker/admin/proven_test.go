package admin_test

import (
	"testing"

	"keygrant/broker/admin"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
)

func TestEveryWayInAsksTheProject(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "IMPORTED=" + stripeKey + "\n", "Pipfile": `stripe = "*"`})
	const why = "not bound, as Stripe's SDK for Python, Ruby or PHP (Pipfile) may be in use"

	typed := p.locates(".env/TYPED", stripeKey+"1")
	done, err := p.admin.Apply(t.Context(), typed)
	must(t, err)
	has(t, done.Secrets[0].Summary(), why)

	p.dialog.will(typing(stripeKey + "2"))
	done, err = p.admin.Apply(t.Context(), admin.SecretRequest{Address: "REQUESTED", Where: admin.Where{Dir: p.dir}})
	must(t, err)
	has(t, done.Secrets[0].Summary(), why)

	output, err := p.admin.LocateOutput(".env/MADE", p.dir, plan.Origin{})
	must(t, err)
	made, err := p.admin.StoreOutput(t.Context(), output, []byte(stripeKey+"3"), approval.Caller{})
	must(t, err)
	has(t, made.Summary(), why)

	p.set(admin.Secret{Name: "SHARED", Value: []byte(stripeKey + "4")})
	if got := p.bound(); got != "SHARED@api.stripe.com" {
		t.Errorf("bound: %q", got)
	}
}

func TestAProtocolThatKeygrantDoesNotSpeakIsRefused(t *testing.T) {
	p := newHome(t)
	for _, c := range []struct{ value, host string }{
		{"redis://:" + value + "@cache:6379", "cache:6379"},
		{"mongodb+srv://app:" + value + "@db.example/shop", "db.example"},
		{value, "smtp.sendgrid.net:587"},
	} {
		s := admin.Secret{Name: "REDIS_URL", Value: []byte(c.value), HostBinding: admin.HostBinding{Hosts: []string{c.host}}}
		fails(t, p.apply(s), "keygrant supports HTTPS and PostgreSQL")
	}
	p.set(admin.Secret{Name: "CACHE", Value: []byte("rediss://:" + value + "@cache:7000")})
	p.dialog.will(allow)
	fails(t, p.apply(admin.Secret{Name: "CACHE", Keep: true, HostBinding: admin.HostBinding{Hosts: []string{"cache:7000"}}}), "keygrant supports")
}
