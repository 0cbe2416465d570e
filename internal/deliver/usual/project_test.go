package usual

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/project"
)

const (
	madeUp   = "0000madeUp0000madeUp0000madeUp0000"
	stripe   = "sk_test_" + madeUp
	openAI   = "sk-proj-" + madeUp
	gitHub   = "ghp_" + madeUp
	sendGrid = "SG." + madeUp + "." + madeUp
	database = "postgres://app:made-up@db.shop.test/shop?sslmode=verify-full"
)

// onAnySystem leaves out that a database is bound only where a command can see its host's name.
func onAnySystem(value string) Binding {
	b := For("MY_KEY", value)
	b.WhyNot = ""
	return b
}

func TestADatabaseIsNotBoundBesideASettingThatChangesIt(t *testing.T) {
	for _, c := range []struct {
		setting Setting
		bound   bool
	}{
		{Setting{Name: "PGPORT", Value: "5432"}, true},
		{Setting{Name: "PGSSLMODE", Value: "disable"}, true},
		{Setting{Name: "PGDATABASE", Value: "other"}, true},
		{Setting{Name: "PGPORT", Value: "5433"}, false},
		{Setting{Name: "PGSSLROOTCERT", Value: "ca.pem"}, false},
		{Setting{Name: "PRISMA_URL", Uses: []string{"MY_KEY"}}, false},
	} {
		if b := (Project{Settings: []Setting{c.setting}}).CheckBinding("MY_KEY", database, onAnySystem(database)); b.IsDefault() != c.bound {
			t.Errorf("%s: got %+v", c.setting.Name, b)
		}
	}
}

func TestAKeyIsBoundOnlyIfEveryStackIsProven(t *testing.T) {
	for _, c := range []struct {
		os, value string
		files     []string
		why       string
	}{
		{"linux", stripe, []string{"deploy.sh", "curl", "README.md", ""}, ""},
		{"windows", stripe, []string{"package.json", `{"stripe": "1"}`, "app.ts", ""}, ""},
		{"linux", openAI, []string{"app.py", "import aiohttp"}, ""},
		{"linux", stripe, []string{"app.py", "", "requirements.txt", "dj-stripe"}, "Stripe's SDK"},
		{"linux", stripe, []string{"app.rb", "", "Gemfile", `gem "pay"`}, "Stripe's SDK"},
		{"linux", stripe, []string{"index.php", ""}, "Stripe's SDK"},
		{"linux", openAI, []string{".dev.vars", ""}, "workerd"},
		{"darwin", stripe, []string{"app.py", ""}, "Python (app.py) is not proven"},
		{"windows", gitHub, []string{"go.mod", ""}, "Go (go.mod) is not proven"},
		{"linux", database, []string{"package.json", "{}", "api/main.rs", ""}, "Rust (api/main.rs)"},
		{"linux", stripe, []string{"Shop.csproj", ""}, ".NET"},
		{"linux", stripe, []string{"mix.exs", ""}, "Elixir"},
		{"linux", stripe, []string{"Pipfile", `stripe = "*"`}, "Stripe's SDK"},
		{"linux", openAI, []string{"Pipfile", `stripe = "*"`}, ""},
		{"linux", stripe, []string{"deno.json", `{"imports": {"stripe": "npm:stripe@23"}}`}, "Stripe's SDK"},
		{"linux", openAI, []string{"poetry.lock", `name = "aiohttp"`}, "aiohttp"},
		{"linux", database, []string{"poetry.lock", `name = "aiohttp"`}, ""},
		{"linux", openAI, []string{"poetry.lock", `name = "urllib3"`}, ""},
		{"linux", database, []string{"package.json", `{"@vercel/postgres": "1"}`}, "Neon's driver"},
		{"linux", openAI, []string{"package.json", `{"@vercel/postgres": "1"}`}, ""},
		{"linux", sendGrid, []string{"package.json", `{"nodemailer": "1"}`}, "SMTP"},
		{"linux", openAI, []string{"turbo.json", "{}"}, "may drop"},
		{"linux", openAI, []string{"Makefile", "docker run --env-file .env app"}, "a script (Makefile)"},
		{"linux", openAI, []string{"Dockerfile", "ARG MY_KEY_FILE"}, ""},
		{"linux", openAI, []string{"next.config.js", "env: process.env"}, "bundle"},
		{"linux", openAI, []string{"package.json", strings.Repeat(" ", 32<<20+1)}, "cannot be read"},
	} {
		root := t.TempDir()
		for i := 0; i < len(c.files); i += 2 {
			path := filepath.Join(root, c.files[i])
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.files[i+1]), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		survey := project.Scan(root)
		b := Project{Root: root, Stacks: survey.Stacks, Err: survey.Err, OS: c.os}.CheckBinding("MY_KEY", c.value, onAnySystem(c.value))
		if b.IsDefault() != (c.why == "") || !strings.Contains(b.WhyNot, c.why) {
			t.Errorf("%.10s with %s on %s: got %+v, want %q", c.value, c.files[0], c.os, b, c.why)
		}
	}
}

func TestHostsAreComparedAsHosts(t *testing.T) {
	for _, c := range []struct {
		value, setting string
		bound          bool
	}{
		{openAI, "OPENAI_BASE_URL=https://eu.api.openai.com/v1", true},
		{openAI, "OPENAI_BASE_URL=HTTPS://API.OpenAI.com:443/v1", true},
		{openAI, "OPENAI_BASE_URL=https://api.openai.com.gateway.example/v1", false},
		{openAI, "OPENAI_BASE_URL=https://gateway.example/api.openai.com", false},
		{openAI, "OPENAI_BASE_URL=https://api.openai.com@gateway.example", false},
		{openAI, "OPENAI_BASE_URL=https://api.openai.com:8443", false},
		{openAI, "OPENAI_BASE_URL=http://api.openai.com", false},
		{openAI, "OPENAI_BASE_URL=${GATEWAY}/v1", false},
		{gitHub, "GITHUB_MODELS_ENDPOINT=https://models.github.ai/inference", true},
		{gitHub, "GH_HOST=github.com", true},
		{gitHub, "GH_HOST=notgithub.com", false},
		{sendGrid, "SMTP_HOST=smtp.sendgrid.net", false},
	} {
		name, value, _ := strings.Cut(c.setting, "=")
		if b := (Project{Settings: []Setting{{Name: name, Value: value}}}).CheckBinding("KEY", c.value, For("KEY", c.value)); b.IsDefault() != c.bound {
			t.Errorf("%s: got %+v", c.setting, b)
		}
	}
}

func TestAKeyThatIsNamedAsAPasswordIsNotBound(t *testing.T) {
	for name, bound := range map[string]bool{"SMTP_PASSWORD": false, "EMAIL_HOST_PASSWORD": false, "MAIL_PASS": false, "SENDGRID_API_KEY": true} {
		if b := For(name, sendGrid); b.IsDefault() != bound {
			t.Errorf("%s: got %+v", name, b)
		}
	}
}
