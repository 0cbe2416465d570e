//go:build unix

package broker_test

import (
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/run"
)

// prints runs r for real, and returns its output.
func (p *process) prints(r broker.AgentRequest) (string, run.Exit) {
	p.Helper()
	var out strings.Builder
	r.Launcher = run.Captured{Stdout: &out, Stderr: &out}
	exit, err := p.runCommand(p.Context(), r)
	must(p.T, err)
	return out.String(), exit
}

// writeGuesses writes a right and a wrong guess at each 16 bytes of secret, and then all of it. It returns the guesses.
func (p *process) writeGuesses(secret string) (guesses string) {
	for at := range len(secret) - 15 {
		guesses += secret[at:at+16] + " .\n" + secret[at:at+15] + "? .\n"
	}
	p.write(p.dir+"/guesses", guesses+secret+"\n")
	return guesses
}

func TestAGuessAtABoundKeyIsNotConfirmed(t *testing.T) {
	const bound = "Zq81bnXw0pLm5TtR2vvKe9aU"
	server := newHome(t)
	server.set(admin.Secret{Name: "B", Value: []byte(bound), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	guesses := server.writeGuesses(bound)
	for _, p := range []*process{server, server.another(false)} {
		p.dialog.will(allow)
		const script = `cat guesses; printf %.17s "$K"`
		got, _ := p.prints(broker.AgentRequest{Script: script, Dir: p.dir, Env: []string{"PATH=/usr/bin:/bin"}, Names: []string{"B", "K"}})
		if got != guesses+"[B:REDACTED]\n[K:REDACTED]" {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestAGuessUnderAPassAtAnEarlierKeyIsNotConfirmed(t *testing.T) {
	const live = "Hd6sYu3aEk9vR2tT5mLp0wXn"
	p := shop(t)
	p.imports("store", map[string]string{".env.development": "A_KEY=dev-made-up-7x\n", ".env.production": "A_KEY=" + live + "\n"})
	p.dialog.will(allow)
	p.prints(p.agent("true", in("production")))
	p.getsPass()
	guesses := p.writeGuesses(live)
	if got, exit := p.prints(p.agent("cat guesses")); got != guesses+"[A_KEY:REDACTED]\n" || !exit.UnderPass {
		t.Errorf("under a pass: %v; got:\n%s", exit.UnderPass, got)
	}
}
