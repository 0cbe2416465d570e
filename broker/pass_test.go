//go:build unix

package broker_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/control"
)

func givePass(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	v, err := allow(ctx, p)
	v.Pass = true
	return v, err
}

// shop returns a server in a project with three environments, beside K and the bound secret B, which are shared.
func shop(t *testing.T) *process {
	p := newHome(t)
	if _, err := confine.DetectForPasses(t.Context(), p.Home); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this system gives no pass: %v", err)
	}
	p.set(admin.Secret{Name: "B", Value: []byte(value + "B"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}, AllowRaw: new(true)}})
	p.imports("other", map[string]string{".env": "OTHER_KEY=other-made-up-7x\n"})
	p.imports("shop", map[string]string{
		".env": "BASE_KEY=base-made-up-7x\n", "web/x": "", ".env.development": "A_KEY=dev-made-up-7x\n",
		".env.test": "A_KEY=test-made-up-7x\n", ".env.staging": "URL=https://staging.example\n", ".env.production": "A_KEY=live-made-up-7x\n",
	})
	return p
}

// agent returns a request as run_with_secrets makes it, for the development environment.
func (p *process) agent(script string, change ...func(*broker.AgentRequest)) broker.AgentRequest {
	r := broker.AgentRequest{Script: script, Dir: p.dir, Env: []string{"PATH=/usr/bin:/bin"}, Launcher: p}
	for _, apply := range append([]func(*broker.AgentRequest){in("development")}, change...) {
		apply(&r)
	}
	return r
}

func with(names ...string) func(*broker.AgentRequest) {
	return func(r *broker.AgentRequest) { r.Names = names }
}

// prompt returns what the person is asked about r, which they deny.
func (p *process) prompt(r broker.AgentRequest) (shown approval.Request) {
	p.Helper()
	p.dialog.will(func(_ context.Context, prompt *approval.Prompt) (approval.Verdict, error) {
		shown = prompt.Request
		return approval.Verdict{}, nil
	})
	p.refuses(r, "denied")
	if shown.Question == "" {
		p.Fatal("nobody was asked")
	}
	return shown
}

func (p *process) getsPass() {
	p.Helper()
	p.dialog.will(givePass)
	p.passes(p.agent("app --version"))
}

// passes checks that r runs under a pass.
func (p *process) passes(r broker.AgentRequest) {
	p.Helper()
	if exit, err := p.runCommand(p.Context(), r); err != nil || !exit.UnderPass {
		p.Fatalf("%s did not run under a pass: %v", r.Script, err)
	}
}

func drawn(r approval.Request) string {
	rows, _ := r.Layout(approval.Screen{Widths: []int{500}, Rows: 500})
	return labelPadding.ReplaceAllString(approval.Draw(rows, "", approval.Row.String), ": ")
}

func TestAPassCoversWhatItsPromptNamesAndNoMore(t *testing.T) {
	p := shop(t)
	has(t, drawn(p.prompt(p.agent("app --help", with("B", "A_KEY"))).Pass.Request), "for an hour", "Project: shop\n", "Environment: development and test\n",
		"Real values: A_KEY, BASE_KEY\n", "Shared, placeholder only: B at api.example\n", "network")
	p.dialog.will(givePass)
	p.passes(p.agent("app --version", with("B", "A_KEY")))
	p.passes(p.agent("app a | tail -30"))
	p.passes(p.agent("app 1", in("test")))
	p.passes(p.agent("app 'José' && echo ✓ http://www.w3.org/2000/svg"))
	p.passes(p.agent(`curl -u "$B" https://api.example/v1`, with("B")))
	p.passes(p.agent(`PATH="$(cat where)" app --version`, func(r *broker.AgentRequest) { r.Dir = filepath.Join(p.dir, "web") }))
	p.passes(p.agent("echo $BASE_KEY", with("BASE_KEY")))
	if given := strings.Join(p.env, " "); !strings.Contains(given, "base-made-up") || strings.Contains(given, "dev-made-up") {
		t.Errorf("a command that asked for one secret got %s", given)
	}

	p.set(admin.Secret{Name: "LATE", Value: []byte(value + "L"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	worktree := filepath.Join(p.dir, "worktrees", "a")
	must(t, os.MkdirAll(worktree, 0o700))
	p.write(filepath.Join(worktree, ".git"), "gitdir: ../../.git")
	for name, r := range map[string]broker.AgentRequest{
		"staging, with the same secrets": p.agent("app 10", in("staging"), with("BASE_KEY")),
		"a worktree within it":           p.agent("app 11", func(r *broker.AgentRequest) { r.Dir = worktree }),
		"a command that was denied":      p.agent("app --help", with("A_KEY")),
		"production":                     p.agent("app 2", in("production")),
		"an unbound shared secret":       p.agent("app 3", with("K")),
		"another project's secret":       p.agent("app 4", with("other:.env/OTHER_KEY")),
		"a secret stored since":          p.agent("app 5", with("LATE")),
		"another directory":              p.agent("app 6", with("B"), func(r *broker.AgentRequest) { r.Dir = t.TempDir() }),
		"a raw value":                    p.agent("app 7", with("B"), func(r *broker.AgentRequest) { r.Raw = []string{"B"} }),
		"unconfined":                     p.agent("app 8", func(r *broker.AgentRequest) { r.Unconfined = true }),

		"a warning":             p.agent("echo $A_KEY > file"),
		"a new host":            p.agent(`curl -u "$A_KEY" https://api.example`),
		"a destructive command": p.agent(`psql "$A_KEY" -c 'drop table users'`),
	} {
		p.dialog.will(deny)
		if _, err := p.gets(r); !broker.NotApproved(err) || len(p.dialog.answers) > 0 {
			t.Fatalf("%s did not ask: %v", name, err)
		}
	}
	other := p.another(true)
	other.asks(other.agent("app a | tail -30"))
}

func TestAllowingAnUnusualCommandKeepsThePass(t *testing.T) {
	p := shop(t)
	p.getsPass()
	curl := p.agent(`curl -u "$A_KEY" https://new.example/1`)
	if shown := p.prompt(p.agent(curl.Script + "0")); shown.Pass != nil {
		t.Error("a second pass is offered")
	}
	p.dialog.will(allow)
	if exit, err := p.runCommand(t.Context(), curl); err != nil || exit.UnderPass {
		t.Fatalf("Allow did not run it as ever: %v", err)
	}
	p.passes(p.agent(`curl -u "$A_KEY" https://new.example/2`))
}

func TestWhatRanUnderAPassIsNotTakenAsApproved(t *testing.T) {
	p := shop(t)
	p.getsPass()
	p.write(filepath.Join(p.dir, "x.sh"), "app unseen")
	p.passes(p.agent("sh x.sh"))
	has(t, drawn(p.prompt(p.agent("sh x.sh", in("production")))), "x.sh (new)", "app unseen")
}

func TestNoPassIsOffered(t *testing.T) {
	p := shop(t)
	p.set(admin.Secret{Name: "LIVE", Value: []byte(value + "L"), Production: new(true), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	offersNone := func(p *process, r broker.AgentRequest, why string) {
		t.Helper()
		shown := p.prompt(r)
		if shown.Pass != nil || !slices.ContainsFunc(shown.Details, func(f approval.Fact) bool { return strings.Contains(f.Text, why) }) {
			t.Errorf("%s: got %+v, want no pass as %s", r.Script, shown, why)
		}
		p.dialog.will(givePass)
		r.Script += " again"
		p.refuses(r, "none was offered")
	}
	offersNone(p, p.agent("app 1", in("production")), "for production")
	offersNone(p, p.agent("app 2", with("LIVE")), "for production")
	offersNone(p, p.agent("app 3", with("K")), "not bound to hosts")
	offersNone(p, p.agent("app 4", with("other:.env/OTHER_KEY")), "another project")
	offersNone(p, p.agent("app 5", func(r *broker.AgentRequest) { r.Unconfined = true }), "unconfined")
	offersNone(p, p.agent("app 6", with("B"), func(r *broker.AgentRequest) { r.Dir = "/" }), "not a project")
	offersNone(p, p.agent("app drop"), "destructive")
	p.set(admin.Secret{Name: "PROD_URL", Value: []byte(value + "P"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	offersNone(p, p.agent("app 11", with("PROD_URL")), "for production")
	exec := p.another(false)
	offersNone(exec, exec.agent("app 7"), "")
	p.config("tiers: {overrides: {exec.A_KEY: critical}}")
	offersNone(p, p.agent("app 8"), "the policy")
	if shown := drawn(p.prompt(p.agent("app 9", with("BASE_KEY"))).Pass.Request); strings.Contains(shown, "A_KEY") || strings.Contains(shown, "LIVE") {
		t.Errorf("the pass has a critical or production secret:\n%s", shown)
	}
	p.config("approval: {passMinutes: 0}")
	offersNone(p, p.agent("app 10"), "the policy")
	offersNone(p, p.agent("app 12", func(r *broker.AgentRequest) { r.Dir = filepath.Join(p.dir, "web") }), "the policy")
	p.config("")
	copied := filepath.Join(t.TempDir(), "shop")
	must(t, os.CopyFS(copied, os.DirFS(p.dir)))
	offersNone(p, p.agent("app 13", func(r *broker.AgentRequest) { r.Dir = copied }), "only a copy")
}

func TestAPolicyShortensAndEndsAPass(t *testing.T) {
	p := shop(t)
	p.config("approval: {passMinutes: 20}")
	if pass := p.prompt(p.agent("app")).Pass; pass.Button != "Allow for 20 minutes…" {
		t.Errorf("got %q", pass.Button)
	}
	p.getsPass()
	p.config("deny: [exec.A_KEY]")
	p.refuses(p.agent("app 1"), "refused by")
	p.config("approval: {passMinutes: 0}")
	p.asks(p.agent("app 2"))
}

func TestRevokingAnyOfItsSecretsEndsAPass(t *testing.T) {
	p := shop(t)
	node := p.Gate()
	for _, revocation := range []control.Revocation{{Secrets: []string{"BASE_KEY"}}, {Secrets: []string{"A_KEY"}}, {All: true}} {
		p.getsPass()
		if listed := node.Grants.List(); len(listed) != 1 || listed[0].Pass != "shop, development" {
			t.Fatalf("the table holds %+v", listed)
		}
		must(t, node.Grants.WriteRevocation(t.Context(), revocation))
		p.asks(p.agent("app " + strings.Join(revocation.Secrets, "")))
	}
}

func TestEachCommandUnderAPassIsAuditedWhole(t *testing.T) {
	p := shop(t)
	p.getsPass()
	p.endsWith("request allowed pass exit")
	long := "app " + strings.Repeat("word ", 390) + "end"
	p.passes(p.agent(long))
	p.endsWith("request pass exit")
	records := p.records()
	given := records[slices.IndexFunc(records, func(r audit.Record) bool { return r.Event == audit.Pass })]
	if last := records[len(records)-3:]; last[0].Command != long || last[1].Detail != "given at "+given.Request || len(given.Secrets) != 3 {
		t.Errorf("the log has %+v and %+v", given, last)
	}
}

func TestAPassAnswersTheRequestsThatWaitBehindIt(t *testing.T) {
	p := shop(t)
	p.write(filepath.Join(p.dir, "x.sh"), "app unseen")
	for _, c := range []struct {
		script string
		err    error
	}{{"sh x.sh", context.Canceled}, {"app denied", nil}} {
		ended := make(chan error)
		p.dialog.will(func(ctx context.Context, _ *approval.Prompt) (approval.Verdict, error) {
			ended <- nil
			<-ctx.Done()
			return approval.Verdict{}, c.err
		})
		waiting := p.agent(c.script, func(r *broker.AgentRequest) { r.Launcher = &process{} })
		go func() { ended <- second(p.runCommand(t.Context(), waiting)) }()
		<-ended
		p.getsPass()
		if err := <-ended; (err == nil) != (c.err != nil) {
			t.Errorf("%s: got %v", c.script, err)
		}
		node := p.Gate()
		must(t, node.Grants.WriteRevocation(t.Context(), control.Revocation{Secrets: []string{"A_KEY"}}))
	}
	has(t, drawn(p.prompt(p.agent("sh x.sh"))), "x.sh (new)")
}

func TestApproveGivesALockedServerAPass(t *testing.T) {
	p := shop(t)
	p.Close()
	server := p.another(true)
	server.Listen()
	ran := make(chan error)
	go func() { ran <- second(server.runCommand(t.Context(), server.agent("app 1", with("BASE_KEY")))) }()
	person := p.another(false)
	person.terminal.will(givePass)
	must(t, second(person.supervisor.Approve(t.Context(), os.Getpid(), server.untilWaiting())))
	must(t, <-ran)
	server.passes(server.agent("app 2", with("A_KEY")))
	if given := strings.Join(server.env, " "); !strings.Contains(given, "dev-made-up") || strings.Contains(given, "base-made-up") {
		t.Errorf("the command got %s", given)
	}
}

func TestAPassDoesNotCoverACommandThatMakesASecret(t *testing.T) {
	p := shop(t)
	p.getsPass()
	p.dialog.will(func(_ context.Context, prompt *approval.Prompt) (approval.Verdict, error) {
		if prompt.Pass != nil {
			t.Error("a pass was offered")
		}
		return approval.Verdict{}, nil
	})
	_, _, err := p.RunAndStore(t.Context(), broker.StoreRequest{AgentRequest: p.agent("app 9"), Address: "NEW"})
	fails(t, err, "denied")
}

func TestACommandUnderAPassIsLoggedWithoutItsOwnValue(t *testing.T) {
	p := shop(t)
	const typed = "q8Zr4mXw2LpPassed"
	s, err := p.admin.Locate(p.Context(), ".env/TYPED", admin.Where{Dir: p.dir})
	must(t, err)
	s.Value = []byte(typed)
	p.set(s)
	p.dialog.will(givePass)
	p.passes(p.agent("app --version", with("BASE_KEY")))
	p.passes(p.agent("app "+typed, with("TYPED")))
	p.logLacks(typed, "TYPED")
}

func TestASharedSecretJoinsAPassOnlyIfTheFirstCommandUsedIt(t *testing.T) {
	p := shop(t)
	p.getsPass()
	p.asks(p.agent("npm publish", with("B")))

	var names []string
	for i := range 12 {
		name := fmt.Sprintf("A_SHARED_TOKEN_WITH_A_LONG_NAME_%d", i)
		p.set(admin.Secret{Name: name, Value: []byte(value + name), HostBinding: admin.HostBinding{Hosts: []string{"registry.example"}}})
		names = append(names, name)
	}
	has(t, drawn(p.prompt(p.agent("app", with(names...))).Pass.Request), names...)
}

func TestTheConfigOfASecretsProjectCountsInAnyDirectory(t *testing.T) {
	p := shop(t)
	p.config("deny: [exec.BASE_KEY, exec.K]")
	from := func(dir string) func(*broker.AgentRequest) { return func(r *broker.AgentRequest) { r.Dir = dir } }
	web, elsewhere := filepath.Join(p.dir, "web"), t.TempDir()
	p.refuses(p.agent("app", with("BASE_KEY"), from(web)), "refused by")
	p.refuses(p.agent("app", with("K"), from(web)), "refused by")
	p.refuses(p.agent("app", with("X=shop:.env/BASE_KEY"), from(elsewhere)), "refused by")
	p.asks(p.agent("app", with("K", "shop:.env.test/A_KEY"), from(elsewhere)))

	p.dialog.will(allow)
	must(t, p.apply(admin.Trust{Dir: p.dir}))
	must(t, os.Remove(filepath.Join(p.dir, "keygrant.config.yaml")))
	p.refuses(p.agent("app", with("BASE_KEY"), from(web)), "refused by")

	p.config("tiers: {overrides: {exec.A_KEY: critical}}")
	critical := p.agent("true", with("A_KEY"), from(web))
	p.dialog.will(allow)
	must(t, second(p.gets(critical)))
	p.asks(critical)
}
