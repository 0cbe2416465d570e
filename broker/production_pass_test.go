//go:build unix

package broker_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/run/confine"
)

// offersPass reports whether the prompt for a confined command does, which it then allows.
func (p *process) offersPass(script string, names ...string) (isOffered bool) {
	p.Helper()
	if _, err := confine.DetectForPasses(p.Context(), p.Home); err != nil && os.Getenv("CI") == "" {
		p.Skipf("this system gives no pass: %v", err)
	}
	p.dialog.answers = []answer{func(ctx context.Context, prompt *approval.Prompt) (approval.Verdict, error) {
		isOffered = prompt.Pass != nil
		return allow(ctx, prompt)
	}}
	r := broker.AgentRequest{Script: script, Dir: p.dir, Env: []string{"PATH=/usr/bin:/bin"}, Names: names, Launcher: p}
	must(p.T, second(p.gets(r)))
	return isOffered
}

func TestAnOlderHomeOffersNoPassUntilItIsMarked(t *testing.T) {
	p := olderHome(t, "v2-before-marks")
	if p.offersPass("app 1", "SAME_URL") || p.offersPass("app 2", "SAME_URL") {
		t.Error("a pass is offered for a value that production has too")
	}
	if !p.offersPass("app 3", "DEV_KEY") {
		t.Errorf("no pass is offered after the upgrade:\n%s", p.dialog.last())
	}
}

func TestASharedSecretStaysOutOfPassesOnceItsLineIsDeleted(t *testing.T) {
	for name, meet := range map[string]func(*process){
		"at import":          (*process).importAgain,
		"at an earlier pass": func(p *process) { p.offersPass("app 0", "A_KEY") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newHome(t)
			p.set(admin.Secret{Name: "B", Value: []byte(value + "B"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
			p.imports("shop", map[string]string{".env": "A_KEY=made-up-7x"})
			if !p.offersPass("app 1", "B") {
				t.Fatal("no pass is offered before the line is written")
			}
			p.write(filepath.Join(p.dir, ".env.production"), "#B=keygrant://shared:B\n")
			meet(p)
			p.write(filepath.Join(p.dir, ".env.production"), "")
			if p.offersPass("app 2", "B") {
				t.Error("a pass is offered")
			}
		})
	}
}

func TestNoPassIsOfferedWhereAnEnvFileCannotBeRead(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=made-up-7x", "web/.env.production": ""})
	must(t, os.Truncate(filepath.Join(p.dir, "web/.env.production"), dotenv.MaxSize+1))
	if p.offersPass("app", "A_KEY") {
		t.Error("a pass is offered")
	}
}

func TestAMarkEndsThePassThatHoldsTheSecret(t *testing.T) {
	p := shop(t)
	p.getsPass()
	p.set(admin.Secret{Name: "PROD_COPY", Value: []byte("base-made-up-7x")})
	p.asks(p.agent("app 1", with("A_KEY")))
}
