package broker_test

import "testing"

func TestABoundSecretThatANewOneWouldNotBeIsListed(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "STRIPE_KEY=" + stripeKey + "\nDATABASE_URL=" + localURL + "\n"})
	if found := p.supervisor.BindingMismatches(t.Context(), p.dir); found != nil {
		t.Errorf("listed: %+v", found)
	}
	p.write(p.dir+"/Pipfile", `stripe = "*"`)
	found := p.supervisor.BindingMismatches(t.Context(), p.dir)
	if len(found) != 1 || !found[0].IsBound || found[0].Address != ".env/STRIPE_KEY" {
		t.Errorf("listed: %+v", found)
	}
}
