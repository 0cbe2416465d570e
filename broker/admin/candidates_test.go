package admin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/broker/admin"
)

func (p *process) importsMonorepo() {
	p.imports("shop", map[string]string{
		".env":            "BASE_KEY=base-7x\nBOTH_KEY=base-8x\nLOCAL_KEY=base-9x\n#LATER_KEY=keygrant://.env/LATER_KEY\n#K=keygrant://shared:K\n",
		".env.local":      "LOCAL_KEY=local-7x\n",
		".env.production": "BOTH_KEY=production-7x\n",
		"web/.env":        "WEB_KEY=web-7x\nBOTH_KEY=web-8x\n",
		"web/src/main.js": "",
	})
}

func TestWhatANameMeans(t *testing.T) {
	p := newHome(t)
	p.importsMonorepo()
	for _, c := range []struct{ dir, name, env, want, options string }{
		{".", "BASE_KEY", "", ".env/BASE_KEY", ""},
		{".", "BASE_KEY", "development", ".env/BASE_KEY", ""},
		{".", "BASE_KEY", "production", ".env.production/BASE_KEY", ".env.production/BASE_KEY .env/BASE_KEY"},
		{".", "BASE_KEY", "test", ".env.test/BASE_KEY", ".env.test/BASE_KEY .env/BASE_KEY"},
		{".", "BASE_KEY", "staging", ".env.staging/BASE_KEY", ".env.staging/BASE_KEY .env/BASE_KEY"},
		{".", "BOTH_KEY", "", "BOTH_KEY", ".env/BOTH_KEY .env.production/BOTH_KEY"},
		{".", "BOTH_KEY", "development", ".env/BOTH_KEY", ""},
		{".", "BOTH_KEY", "production", "BOTH_KEY", ""},
		{".", "LOCAL_KEY", "development", ".env.local/LOCAL_KEY", ""},
		{".", "LATER_KEY", "", ".env/LATER_KEY", ""},
		{".", "LATER_KEY", "production", ".env.production/LATER_KEY", ".env.production/LATER_KEY .env/LATER_KEY"},
		{".", "K", "", "shared:K", ""},
		{".", "K", "development", ".env.development/K", ".env.development/K shared:K"},
		{".", "NEW", "", "NEW", ".env/NEW .env.local/NEW .env.production/NEW shared:NEW"},
		{".", ".env/NEW", "", ".env/NEW", ""},
		{"web/src", "BOTH_KEY", "development", "web/.env/BOTH_KEY", ""},
		{"web/src", "NEW", "", "NEW", "web/.env/NEW shared:NEW"},
		{"..", "NEW", "", "NEW", ""},
		{"..", "BASE_KEY", "", "BASE_KEY", ""},
	} {
		got, err := p.admin.Candidates(c.name, admin.Where{Dir: filepath.Join(p.dir, c.dir), Env: c.env})
		must(t, err)
		var options []string
		for _, option := range got.Options {
			options = append(options, option.Address)
		}
		if got.Default != c.want || strings.Join(options, " ") != c.options {
			t.Errorf("%+v: got %s of %v", c, got.Default, options)
		}
	}
}

func TestReplacingWarnsOfProduction(t *testing.T) {
	p := newHome(t)
	p.importsMonorepo()
	p.dialog.will(allow, allow)
	p.set(p.locates(".env/BASE_KEY", value+"-2"))
	has(t, p.dialog.last(), "also changes the value for production")
	p.set(p.locates(".env/BOTH_KEY", "sk_live_"+value+"77"))
	has(t, p.dialog.last(), "looks like a live key")
	if strings.Contains(p.dialog.last(), "also changes") {
		t.Error("production has its own value, but the prompt says:\n" + p.dialog.last())
	}
}

func TestAnEnvironmentsNewSecretInheritsTheBinding(t *testing.T) {
	p := newHome(t)
	p.importsMonorepo()
	p.dialog.will(allow, allow)
	s := p.locates(".env/BASE_KEY", "")
	s.Hosts, s.ReadOnly = []string{"api.example"}, new(true)
	p.set(s)
	s, err := p.admin.Locate(t.Context(), ".env.production/BASE_KEY", admin.Where{Dir: p.dir, Env: "production"})
	must(t, err)
	s.Value = []byte(value + "-2")
	done, err := p.admin.Apply(t.Context(), s)
	must(t, err)
	got := done.Secrets[0]
	if !slices.Equal(got.Hosts, []string{"api.example"}) || !got.ReadOnly || !got.Production {
		t.Errorf("got %s", got.Summary())
	}
}

func TestANewSecretGetsItsReference(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=base-7x\r\nEMPTY= # fill in\r\nPORT=1"})
	for _, name := range []string{"NEW", "EMPTY"} {
		s := p.locates(".env/"+name, value+name)
		must(t, s.CheckShadowed())
		p.set(p.admin.WithReference(t.Context(), s))
	}
	text, err := os.ReadFile(filepath.Join(p.dir, ".env"))
	must(t, err)
	has(t, string(text), "A_KEY\r\n#EMPTY=keygrant://.env/EMPTY # fill in\r\nPORT=1\r\n#NEW=keygrant://.env/NEW")
	fails(t, p.locates(".env/PORT", value).CheckShadowed(), "import --secret PORT")
}
