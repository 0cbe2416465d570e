package admin_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
)

const (
	stripeKey = "sk_test_" + value
	gitHubKey = "ghp_" + value + value
)

func TestLimitsStayUntilAnApprovalThatSaysSo(t *testing.T) {
	p := newHome(t)
	change := func(h admin.HostBinding) error {
		return second(p.admin.Apply(t.Context(), admin.Secret{Name: "K", Keep: true, HostBinding: h}))
	}
	fails(t, change(admin.HostBinding{ReadOnly: new(true)}), "bound with --host")
	p.dialog.will(allow, allow)
	must(t, change(admin.HostBinding{Hosts: []string{"a.example"}, Allow: []string{"get /v1/*"}, ReadOnly: new(true)}))
	p.set(admin.Secret{Name: "K", Value: []byte("another-made-up-value")})
	has(t, p.dialog.last(), "read-only, and only for GET /v1/*")
	fails(t, change(admin.HostBinding{Allow: []string{"POST /v1/a"}}), "could never use")

	for warning, h := range map[string]admin.HostBinding{
		"no longer be read-only":            {ReadOnly: new(false)},
		"no longer be limited to GET /v1/*": {AllowAny: true},
		"also be used for GET /v2/*.":       {Allow: []string{"GET /v1/a", "GET /v2/*"}},
		"request bodies":                    {Body: new(true)},
		"":                                  {Allow: []string{"GET /v1/a/*"}},
	} {
		p = p.another() // one that was just denied would not ask again
		p.dialog.will(deny)
		if err := change(h); !errors.Is(err, approval.ErrDenied) || strings.Contains(p.dialog.last(), "loosens") != (warning != "") {
			t.Errorf("%+v: %v after %s", h, err, p.dialog.last())
		}
		has(t, p.dialog.last(), warning)
	}
}

func TestLimitsSurviveRenamingAndABackup(t *testing.T) {
	p := newHome(t)
	p.dialog.will(allow, allow, typing("backup phrase"), allow)
	p.set(admin.Secret{Name: "K", Keep: true, HostBinding: admin.HostBinding{Hosts: []string{"a.example"}, Allow: []string{"GET /v1/*"}, ReadOnly: new(true), Body: new(true)}})
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "K", To: "RENAMED"}))
	file := filepath.Join(p.dir, "backup")
	_, _, err := p.admin.Backup(t.Context(), file, admin.Selection{})
	must(t, err)

	t.Run("on a new machine", func(t *testing.T) {
		n := newHome(t)
		n.dialog.will(typing("backup phrase"))
		must(t, n.apply(admin.Restore{File: file, Dir: n.dir}))
		listed, err := n.admin.Preview(admin.Secret{Name: "RENAMED", Keep: true})
		must(t, err)
		has(t, listed.Limits(), "read-only, and only for GET /v1/*; in bodies too")
	})
}

func (p *process) hostsOf(name string) []string {
	listed, err := p.admin.Preview(p.locates(name, ""))
	must(p.T, err)
	return listed.Hosts
}

func TestAWellKnownKeyIsBoundByDefault(t *testing.T) {
	p := newHome(t)
	key := []byte("ghp_madeUp0123456789madeUp0123456789abcd")
	p.set(admin.Secret{Name: "PIPED", Value: key})
	p.set(admin.Secret{Name: "DECLINED", Value: key, HostBinding: admin.HostBinding{Unbind: true}})
	p.set(admin.Secret{Name: "ELSEWHERE", Value: key, HostBinding: admin.HostBinding{Hosts: []string{"git.example"}}})
	p.set(admin.Secret{Name: "AS_FILE", Value: key, File: new(true)})
	p.set(admin.Secret{Name: "VITE_KEY", Value: key})
	p.dialog.will(typing(string(key)), allow, allow)
	must(t, p.apply(admin.SecretRequest{Address: "TYPED", Where: admin.Where{Dir: p.dir}}))
	has(t, p.dialog.last(), "bound to its hosts")
	p.set(admin.Secret{Name: "K", Value: key})
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "DECLINED", To: "RENAMED"}))
	for name, want := range map[string]bool{
		"PIPED": true, "TYPED": true, "RENAMED": false, "ELSEWHERE": false, "AS_FILE": false, "VITE_KEY": false, "K": false,
	} {
		if hosts := p.hostsOf(name); slices.Contains(hosts, "github.com") != want {
			t.Errorf("%s is bound to %q", name, hosts)
		}
	}
}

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
	const both, keyAlone, tokenAlone = "GITHUB_TOKEN@github.com STRIPE_KEY@api.stripe.com", "STRIPE_KEY@api.stripe.com", "GITHUB_TOKEN@github.com"
	for _, c := range []struct{ more, file, text, want string }{
		{"", "app.js", "stripe(process.env.STRIPE_KEY)", both},
		{"STRIPE_SUCCESS_URL=http://localhost/done\nSTRIPE_API_URL=https://api.stripe.com", "compose.yaml", "services: {db: {image: postgres}}", both},
		{"", ".github/deploy.yml", "run: docker run -e STRIPE_KEY app", both},
		{"STRIPE_API_BASE=http://localhost:12111", "x", "", tokenAlone},
		{"VITE_KEY=${STRIPE_KEY}", "x", "", tokenAlone},
		{"", "compose.yaml", "services: {app: {env_file: .env}}", ""},
		{"", "compose.yaml", "services: {app: {environment: [GITHUB_TOKEN]}}", keyAlone},
		{"", "run.sh", "docker run \\\n  -e STRIPE_KEY app", tokenAlone},
		{"", "Dockerfile", "ARG STRIPE_KEY", tokenAlone},
		{"", "web/vite.config.ts", "plugins: [replace({key: process.env.STRIPE_KEY})]", tokenAlone},
		{"", "docker/dev.yml", "services: {web: {env_file: ../.env}}", ""},
		{"", "docker/dev.yml", "services:\n  web:\n    environment:\n      K: ${STRIPE_KEY}\n", tokenAlone},
		{"", "config/app.yml", "key: ${STRIPE_KEY}\n", both},
		{"", "vite.config.js", `define: {"process.env": loadEnv(mode, process.cwd(), "")}`, ""},
		{"", "vite.config.js", "define[`process.env.${name}`] = env[name]", ""},
		{"", "vite.config.js", `envPrefix: ["VITE_", "STRIPE_"]`, ""},
		{"", "vite.config.js", `envPrefix: prefixes`, ""},
		{"", "vite.config.js", `export default defineConfig({server: {port: process.env.PORT}})`, both},
		{"", "package.json", `{"devDependencies": {"@sveltejs/kit": "2"}}`, ""},
	} {
		p.imports("shop", map[string]string{".env": "STRIPE_KEY=" + stripeKey + "\nGITHUB_TOKEN=" + gitHubKey + "\n" + c.more, c.file: c.text})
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
