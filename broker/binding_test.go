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

func TestImportBindsUnlessAPlaceholderWouldNotDo(t *testing.T) {
	p := newHome(t)
	const both, keyAlone, databaseAlone = "DATABASE_URL@localhost:5432 STRIPE_KEY@api.stripe.com", "STRIPE_KEY@api.stripe.com", "DATABASE_URL@localhost:5432"
	for _, c := range []struct{ more, file, text, want string }{
		{"", "app.js", "stripe(process.env.STRIPE_KEY)", both},
		{"STRIPE_SUCCESS_URL=http://localhost/done\nSTRIPE_API_URL=https://api.stripe.com", "compose.yaml", "services: {db: {image: postgres}}", both},
		{"", ".github/deploy.yml", "run: docker run -e STRIPE_KEY app", both},
		{"STRIPE_API_BASE=http://localhost:12111", "x", "", databaseAlone},
		{"PGPORT=5432\nPGHOST=db\nPGSSLMODE=disable\nPGDATABASE=other", "x", "", both},
		{"PGPORT=5433", "x", "", keyAlone},
		{"PGSSLMODE=require", "x", "", keyAlone},
		{"VITE_KEY=${STRIPE_KEY}", "x", "", databaseAlone},
		{"PRISMA_URL=${DATABASE_URL}?schema=a", "x", "", keyAlone},
		{"", "compose.yaml", "services: {app: {env_file: .env}}", ""},
		{"", "compose.yaml", "services: {app: {environment: [DATABASE_URL]}}", keyAlone},
		{"", "run.sh", "docker run \\\n  -e STRIPE_KEY app", databaseAlone},
		{"", "Dockerfile", "ARG STRIPE_KEY", databaseAlone},
		{"", "web/vite.config.ts", "define: {key: process.env.STRIPE_KEY}", databaseAlone},
		{"", "docker/dev.yml", "services: {web: {env_file: ../.env}}", ""},
		{"", "docker/dev.yml", "services:\n  web:\n    environment:\n      K: ${STRIPE_KEY}\n", databaseAlone},
		{"", "config/app.yml", "key: ${STRIPE_KEY}\n", both},
		{"", "vite.config.js", `define: {"process.env": loadEnv(mode, process.cwd(), "")}`, ""},
		{"", "vite.config.js", "define[`process.env.${name}`] = env[name]", ""},
		{"", "vite.config.js", `envPrefix: ["VITE_", "STRIPE_"]`, databaseAlone},
		{"", "vite.config.js", `envPrefix: prefixes`, ""},
		{"", "vite.config.js", `envPrefix: "APP_", define: {"process.env": {}, port: JSON.stringify(env.PORT)}`, both},
		{"", "src/db.ts", "import { DATABASE_URL } from '$env/static/private'", keyAlone},
	} {
		p.imports("shop", map[string]string{".env": "STRIPE_KEY=" + stripeKey + "\nDATABASE_URL=" + localURL + "\n" + c.more, c.file: c.text})
		if got := p.bound(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}

	p.imports("shop", map[string]string{".npmrc": "//npm.pkg.github.com/:_authToken=ghp_" + value + value})
	has(t, p.bound(), "@npm.pkg.github.com")

	for more, want := range map[string]string{"LLM_BASE_URL=http://127.0.0.1:4000/gw": "GITHUB_TOKEN@", "GH_HOST=ghe.example.test": "OPENAI_API_KEY@"} {
		p.imports("shop", map[string]string{".env": "GITHUB_TOKEN=ghp_" + value + value + "\nOPENAI_API_KEY=sk-proj-" + value + value + "\nBASE_URL=http://localhost\n" + more})
		if got := p.bound(); !strings.HasPrefix(got, want) || strings.Contains(got, " ") {
			t.Errorf("%s: got %q", more, got)
		}
	}
}

func TestAStoredSecretIsNotBoundByImportButIsListed(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "STRIPE_KEY=made-up-7x\n"})
	p.write(p.dir+"/.env", "STRIPE_KEY="+stripeKey+"\n")
	p.dialog.will(allow)
	p.importAgain()
	found := p.supervisor.Bindable(t.Context(), p.dir)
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
	has(t, p.given(`PGPORT=5432 psql "$DB_KEY"`, naming("DB_KEY")), "@127.0.0.1:")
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
