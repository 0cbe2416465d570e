package broker_test

import (
	"runtime"
	"strings"
	"testing"

	"keygrant/broker/admin"
)

const (
	stripeKey = "sk_test_" + value
	localURL  = "postgres://app:" + value + "@localhost/shop"
)

// bound returns the project's bound secrets, each with its first host.
func (p *process) bound() string {
	list, _, err := p.admin.List(p.dir, false)
	must(p.T, err)
	var bound []string
	for _, s := range list {
		if s.Hosts != nil && s.AllowRaw {
			bound = append(bound, s.Name+"@"+s.Hosts[0])
		}
	}
	return strings.Join(bound, " ")
}

func TestAStoredSecretIsNotBoundByImportButIsListed(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "STRIPE_KEY=made-up-7x\n"})
	p.write(p.dir+"/.env", "STRIPE_KEY="+stripeKey+"\n")
	p.dialog.will(allow)
	p.importAgain()
	found := p.supervisor.BindingMismatches(t.Context(), p.dir)
	if p.bound() != "" || len(found) != 1 || found[0].Address != ".env/STRIPE_KEY" || found[0].Hosts[0] != "api.stripe.com" {
		t.Errorf("bound: %q; listed: %+v", p.bound(), found)
	}
}

func TestAPlaceholderIsNotShippedInSilence(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
	p := newHome(t)
	p.set(admin.Secret{Name: "A_KEY", Value: []byte("made-up-7x"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}, AllowRaw: new(true)}})
	for script, refused := range map[string]bool{
		"docker run -e A_KEY app": true, `docker build --build-arg "K=$A_KEY" .`: true, `printf %s "$A_KEY" | gh secret set X`: true, "printenv A_KEY | npx wrangler secret put X": true,
		`cd . && kubectl create secret generic a --from-literal=k="$A_KEY"`: true,
		"docker run postgres; app $A_KEY":                                   false, `GH_TOKEN=$A_KEY gh secret list`: false, `GH_TOKEN=$A_KEY gh secret set X -b 1`: false, "docker compose up -d && app": false,
	} {
		if got := p.given(script, naming("A_KEY")); strings.Contains(got, "only a placeholder") != refused {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestAPortThatTheCommandSetsIsNotPassedOver(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
	p := newHome(t)
	p.set(admin.Secret{Name: "DB_KEY", Value: []byte(localURL), HostBinding: admin.HostBinding{Hosts: []string{"localhost"}}})
	has(t, p.given(`PGPORT=5433 psql "$DB_KEY"`, naming("DB_KEY")), "PGPORT would lead to another server")
	has(t, p.given(`PGPORT=5432 psql "$DB_KEY"`, naming("DB_KEY")), "@localhost:")
}

func TestComposeIsNotGivenAPlaceholderInSilence(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "A_KEY", Value: []byte("made-up-7x"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}, AllowRaw: new(true)}})
	p.write(p.dir+"/app.list", "export A_KEY\n")
	p.write(p.dir+"/dev.yml", "services: {app: {environment: {K: '${A_KEY}'}}}")
	for _, c := range []struct {
		command, file string
		refused       bool
	}{
		{"-f dev.yml up", "", true},
		{"--file=dev.yml run app rm -f x", "", true},
		{"-f dev.yml down", "", false},
		{"up", "include: [dev.yml]", true},
		{"up", "services: {app: {environment: [A_KEY]}}", true},
		{"up", "services:\n  app:\n    environment:\n      A_KEY:\n", true},
		{"up", "services: {app: {env_file: app.list}}", true},
		{"up", "services: {app: {environment: {A_KEY: own}, command: echo $$A_KEY}} # ${A_KEY}", false},
	} {
		p.write(p.dir+"/compose.yaml", c.file)
		if got := p.given("docker compose "+c.command, naming("A_KEY")); strings.Contains(got, "--raw A_KEY") != c.refused {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
