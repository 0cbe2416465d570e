//go:build unix

package broker_test

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/run"
	"keygrant/internal/sys/control"
)

var sixSecrets = []string{"A_KEY", "B_KEY", "C_KEY", "D_KEY", "E_KEY", "F_KEY"}

// saas returns a server in a project with six secrets for development, of which the last three are bound.
func saas(t *testing.T) *process {
	p := shop(t)
	var lines string
	for _, name := range sixSecrets {
		lines += name + "=made-up-7x-" + name + "\n"
	}
	p.imports("saas", map[string]string{".env": lines, ".env.production": "A_KEY=live-made-up-7x\n", ".gitignore": ".env*\n"})
	if err := exec.CommandContext(t.Context(), "git", "init", "-q", p.dir).Run(); err != nil {
		t.Skipf("git is needed: %v", err)
	}
	for _, name := range sixSecrets[3:] {
		s, err := p.admin.Locate(p.Context(), ".env/"+name, admin.Where{Dir: p.dir})
		must(t, err)
		s.Value, s.Hosts = []byte(value+name), []string{"api.example"}
		p.dialog.will(allow)
		p.set(s)
	}
	return p
}

// wordsOf counts what stands between spaces and has a letter or a digit, leaving out the command,
// the secrets' names, and the names of the project, its environment and its directory.
func wordsOf(p *process, r approval.Request) (count int) {
	r.Subject = ""
	names := append([]string{"saas", "development", p.dir}, sixSecrets...)
	for word := range strings.FieldsSeq(drawn(r)) {
		isWord := strings.ContainsFunc(word, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) })
		if isWord && !slices.Contains(names, strings.TrimSuffix(word, ",")) {
			count++
		}
	}
	return count
}

func TestAPromptForSixSecretsIsShortAndNamesEachOnce(t *testing.T) {
	p := saas(t)
	shown := p.prompt(p.agent("app", func(r *broker.AgentRequest) { r.Caller.Reason = "Run the tests again" }))
	for _, text := range []string{drawn(shown), drawn(shown.Pass.Request)} {
		has(t, text, "Project: saas\n", "Environment: development\n",
			"Real values: A_KEY, B_KEY, C_KEY\n", "Placeholder only: D_KEY, E_KEY, F_KEY\n")
		for _, name := range sixSecrets {
			if strings.Count(text, name) != 1 {
				t.Errorf("%s is not there once:\n%s", name, text)
			}
		}
	}
	if words := wordsOf(p, shown); words >= 30 {
		t.Errorf("the prompt has %d words:\n%s", words, drawn(shown))
	}
	const maxPassWords = 90 / 2 // half of what it once had, counted in the same way
	if words := wordsOf(p, shown.Pass.Request); words > maxPassWords {
		t.Errorf("the pass's prompt has %d words:\n%s", words, drawn(shown.Pass.Request))
	}
	t.Log(wordsOf(p, shown), wordsOf(p, shown.Pass.Request))
}

func TestAPromptMarksSecretsFromElsewhere(t *testing.T) {
	p := shop(t)
	shown := p.prompt(p.agent("app", with("BASE_KEY", "K", "B", "other:.env/OTHER_KEY", "T=.env.test/A_KEY")))
	has(t, drawn(shown), "Real values: A_KEY as T (test), BASE_KEY, K (shared), OTHER_KEY (other)\n", "Placeholder only: B (shared)\n")
}

func TestAPromptSaysWhyThePassDoesNotCoverIt(t *testing.T) {
	p := shop(t)
	if text := drawn(p.prompt(p.agent("app denied"))); strings.Contains(text, "Why it asks") {
		t.Errorf("there is no pass yet:\n%s", text)
	}
	p.getsPass()
	const why = "Why it asks: the current pass does not cover this command: "
	for reason, r := range map[string]broker.AgentRequest{
		"you denied it in the last hour":       p.agent("app denied", with("A_KEY")),
		"it is for production":                 p.agent("app 1", in("production")),
		"it is for another environment":        p.agent("app 2", in("staging"), with("BASE_KEY")),
		"K is not in the pass":                 p.agent("app 3", with("K")),
		"it runs outside the pass's directory": p.agent("app 4", with("B"), func(r *broker.AgentRequest) { r.Dir = t.TempDir() }),
		"it wants a raw value":                 p.agent("app 5", with("B"), func(r *broker.AgentRequest) { r.Raw = []string{"B"} }),
		"it runs unconfined":                   p.agent("app 6", func(r *broker.AgentRequest) { r.Unconfined = true }),
		"it has a warning":                     p.agent("echo $A_KEY > file"),
		"it names a new host":                  p.agent(`curl -u "$A_KEY" https://new.example`),
		"it looks destructive":                 p.agent(`psql "$A_KEY" -c 'drop table users'`),
	} {
		has(t, drawn(p.prompt(r)), why+reason+"\n")
	}
	p.config("approval: {passMinutes: 0}")
	has(t, drawn(p.prompt(p.agent("app 7"))), why+"the policy forbids passes\n")
}

// storesAs allows a command that makes a secret, and returns its prompt.
func (p *process) storesAs(address, made string, change ...func(*broker.AgentRequest)) (shown string) {
	p.Helper()
	p.write(filepath.Join(p.dir, "made"), made)
	p.dialog.will(func(ctx context.Context, prompt *approval.Prompt) (approval.Verdict, error) {
		shown = drawn(prompt.Request)
		return allow(ctx, prompt)
	})
	r := broker.StoreRequest{AgentRequest: p.agent("cat made", change...), Address: address, Launcher: run.Captured{Stderr: io.Discard}}
	exit, _, err := p.RunAndStore(p.Context(), r)
	must(p.T, err)
	has(p.T, strings.Join(exit.Notes, "\n"), "is stored as")
	return shown
}

func TestASecretMadeForItsEnvironmentJoinsAPass(t *testing.T) {
	p := shop(t)
	p.getsPass()
	const joins = "Current pass: will cover the new secret too"
	has(t, p.storesAs("HOOK_KEY", "hook-made-up-7x"), joins, "does not cover this command: it makes a new secret")
	p.passes(p.agent("app 1"))
	p.passes(p.agent("app 2", with("HOOK_KEY", "A_KEY")))
	has(t, strings.Join(p.env, " "), "HOOK_KEY=hook-made-up-7x", "A_KEY=dev-made-up-7x")

	if shown := p.storesAs("LIVE_KEY", "other-made-up-8y", in("production")); strings.Contains(shown, joins) {
		t.Errorf("a secret for production would join:\n%s", shown)
	}
	p.asks(p.agent("app 3", with(".env.production/LIVE_KEY")))
	p.storesAs("PAY_KEY", "sk_"+"live_"+strings.Repeat("Zq8m", 6))
	p.asks(p.agent("app 4", with("PAY_KEY")))

	p.passes(p.agent("app 5", with("HOOK_KEY")))
	node := p.Gate()
	must(t, node.Grants.WriteRevocation(t.Context(), control.Revocation{Secrets: []string{"HOOK_KEY"}}))
	p.asks(p.agent("app 6", with("A_KEY")))
}
