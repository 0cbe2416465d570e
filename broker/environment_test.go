//go:build unix

package broker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker"
)

const asksForTheDefault = "unless a command names another"

func TestTheDefaultEnvironmentIsAskedOnce(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=dev-7x", ".env.staging": "A_KEY=stage-7x", ".env.production": "A_KEY=live-7x"})
	has(t, drawn(p.prompt(p.agent("app 0", in("")))), "Environment: development\n", asksForTheDefault)
	has(t, p.given("next build")+" "+p.given(`psql "$A_KEY"`), "live dev")
	has(t, p.dialog.last(), asksForTheDefault) // neither Deny nor another environment has answered it
	if got := p.given("git commit -m x"); got != "dev" || strings.Contains(p.dialog.last(), asksForTheDefault) {
		t.Errorf("it got %q from:\n%s", got, p.dialog.last())
	}

	fails(t, p.SetDefaultEnv(t.Context(), p.dir, "stagin"), "it has development, production, staging")
	p.dialog.will(deny)
	fails(t, p.SetDefaultEnv(t.Context(), p.dir, "staging"), "denied")
	has(t, p.given("app 1"), "dev")
	p.dialog.will(allow)
	must(t, p.SetDefaultEnv(t.Context(), p.dir, "staging"))
	has(t, p.given("app 2")+" "+p.given("next dev"), "stage dev")

	notes, _ := filepath.Glob(filepath.Join(p.Home, "seen", "*"))
	for _, note := range notes {
		data, _ := os.ReadFile(note)
		p.write(note, strings.ReplaceAll(string(data), "staging", "production"))
	}
	has(t, p.given("app 3"), "dev")
	has(t, p.dialog.last(), asksForTheDefault)
}

func TestADoubtIsAskedOnceForItsCommand(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=dev-7x", ".env.test": "A_KEY=test-7x", ".env.production": "A_KEY=live-7x"})
	unconfined := func(r *broker.AgentRequest) { r.Unconfined = true }
	for _, env := range []string{"production", "development"} { // neither is ever remembered for tests
		p.given("pytest", unconfined, in(env))
		has(t, p.given("pytest", unconfined), "cannot tell")
	}
	has(t, p.given("pytest", unconfined, in("test")), "test")
	has(t, p.dialog.last(), "--env test, for this command")
	if got := p.given("pytest", unconfined); got != "test" {
		t.Errorf("it got %q", got)
	}
	has(t, p.given("pytest -x", unconfined), "cannot tell")

	const varies = `APP_ENV="$(cat stage)" app`
	has(t, p.given(varies, in("development")), "dev")
	has(t, p.given(varies), "cannot tell")
}

func TestAPassSettlesTheEnvironment(t *testing.T) {
	p := shop(t)
	p.dialog.will(givePass)
	p.passes(p.agent("app --version", in("staging")))
	has(t, drawn(p.prompt(p.agent("app 1", in(""), with("K", "BASE_KEY")))), "Environment: staging\n")
	p.passes(p.agent("app 2", in(""), with("BASE_KEY")))
	has(t, drawn(p.prompt(p.agent("next build", in("")))), "PRODUCTION", "Environment: production\n")
}

func TestAPassDoesNotCoverABuildWithAnotherEnvironmentsKeys(t *testing.T) {
	p := shop(t)
	p.getsPass()
	has(t, drawn(p.prompt(p.agent("next build"))), "next gets the secrets of development, in place of those of production")
}
