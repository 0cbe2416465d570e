//go:build unix

package broker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
)

// riskyShop returns a server in a project with a development and a production key, beside the bound secret B.
func riskyShop(t *testing.T) *process {
	p := newHome(t)
	bound := admin.HostBinding{Hosts: []string{"api.example"}, AllowRaw: new(true)}
	p.set(admin.Secret{Name: "B", Value: []byte(value + "B"), HostBinding: bound})
	p.imports("shop", map[string]string{
		".env.development": "A_KEY=dev-made-up-7x\n", ".env.production": "A_KEY=live-made-up-7x\n",
		"sign.js": "require('./lib.js')", "q.sql": "select 1;",
	})
	return p
}

var risks = map[string]func(*broker.AgentRequest){
	"it is for production": in("production"),
	"it gets a raw value":  func(r *broker.AgentRequest) { r.Names, r.Raw = []string{"B"}, []string{"B"} },
	"it runs unconfined":   func(r *broker.AgentRequest) { r.Unconfined = true },
}

// allows has r allowed, and checks what the prompt says that this covers.
func (p *process) allows(r broker.AgentRequest, covers string) {
	p.Helper()
	p.dialog.will(allow)
	must(p.T, second(p.gets(r)))
	has(p.T, p.dialog.last(), covers)
}

// repeats checks that r runs on a grant. An answer is ready, so that a prompt fails the test at once.
func (p *process) repeats(r broker.AgentRequest) {
	p.Helper()
	p.dialog.will(deny)
	must(p.T, second(p.gets(r)))
	p.dialog.answers = nil
}

func TestARiskyAllowDoesNotCoverProjectCode(t *testing.T) {
	p := riskyShop(t)
	p.allows(p.agent("node sign.js"), "15 minutes")
	p.repeats(p.agent("node sign.js"))
	for why, risk := range risks {
		r := p.agent("node sign.js", risk)
		p.allows(r, "this run only")
		details := ""
		for _, fact := range p.prompt(r).Details {
			details += fact.Text + "\n"
		}
		has(t, details, why+", and it runs sign.js")
	}
}

func TestARiskyAllowCoversCurlUntilItHasAStartupFile(t *testing.T) {
	if _, err := os.Stat("/usr/bin/curl"); err != nil {
		t.Skip("curl is not installed")
	}
	p := riskyShop(t)
	for _, risk := range risks {
		home := t.TempDir()
		curlrc := filepath.Join(home, ".curlrc")
		poll := func(job string) broker.AgentRequest {
			return p.agent(`curl -s https://api.example/`+job+" | head -5", risk, func(r *broker.AgentRequest) {
				r.Env = append(r.Env, "HOME="+home)
			})
		}
		r := poll("1")
		p.allows(r, "15 minutes")
		p.repeats(r)
		p.write(curlrc, "silent")
		p.allows(r, "this run only")
		p.asks(r)

		must(t, os.Remove(curlrc))
		p.dialog.will(after(func() { p.write(curlrc, "config = more") }, allow))
		p.refuses(poll("2"), "changed while the prompt was open")
	}
}

func TestARewrittenSQLFileAsksAgain(t *testing.T) {
	p := riskyShop(t)
	const command = `psql "$A_KEY" -f q.sql`
	p.allows(p.agent(command, in("production")), "select 1;")
	p.allows(p.agent(command), "15 minutes")
	p.repeats(p.agent(command))
	p.write(filepath.Join(p.dir, "q.sql"), "drop table users;")
	for _, env := range []string{"production", "development"} {
		has(t, drawn(p.prompt(p.agent(command, in(env)))), "DESTRUCTIVE", "+drop table users;")
	}
}

func TestADestructiveCommandEarnsNoGrant(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	p := riskyShop(t)
	for _, env := range []string{"production", "development"} {
		r := p.agent(`curl -X DELETE -u "$A_KEY" https://api.example/1`, in(env))
		p.allows(r, "this run only")
		p.asks(r)
	}
}

func TestAPassDoesNotCoverWhatIsUncheckedOrDestructive(t *testing.T) {
	p := shop(t)
	p.getsPass()
	p.write(filepath.Join(p.dir, "q.sql"), "select 1;")
	p.passes(p.agent(`psql "$A_KEY" -f q.sql`))
	p.write(filepath.Join(p.dir, "q.sql"), "update users set admin = true;")
	for _, command := range []string{
		`psql "$A_KEY" -f q.sql`, "psql \"$A_KEY\" -c 'drop table users'\necho 'it's done'", "dropuser app\necho 'it's done'",
		`psql "$A_KEY" -c "ALTER ROLE app PASSWORD 'x'"`, "django-admin flush", "alembic downgrade base", "rails db:schema:load",
		"pg_restore --clean dump", "mongorestore --drop",
	} {
		t.Log(command)
		p.asks(p.agent(command))
	}
}

func TestAHostIsKnownForOneSecretAndNotForItsNamesakes(t *testing.T) {
	p := newHome(t)
	const command = `curl -u "$A_KEY" https://api.example`
	for _, project := range []string{"shop", "blog"} {
		p.imports(project, map[string]string{".env.development": "A_KEY=" + project + "-made-up-7x\n"})
		p.allows(p.agent(command), "api.example (new)")
		if shown := drawn(p.prompt(p.agent(command + "/2"))); strings.Contains(shown, "(new)") {
			t.Errorf("the host is still new:\n%s", shown)
		}
	}
}
