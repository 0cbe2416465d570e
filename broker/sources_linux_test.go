package broker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker/admin"
	"keygrant/internal/sys/control"
)

// source makes a script the source of the secret K, and returns the script's path.
func (p *process) source(script string, binding admin.HostBinding) string {
	path := filepath.Join(p.TempDir(), "login")
	p.rewrite(path, script)
	from, err := p.admin.FromCommand(path + " --token")
	must(p.T, err)
	p.dialog.will(allow)
	must(p.T, p.apply(admin.Secret{Name: "K", From: from, HostBinding: binding}))
	return path
}

func (p *process) rewrite(path, script string) {
	p.write(path, "#!/bin/sh\n"+script+"\n")
	must(p.T, os.Chmod(path, 0o700))
}

func TestAGrantRunsItsSourceAgainAndEndsIfThatChanges(t *testing.T) {
	p := newHome(t)
	token := p.path("token")
	script := p.source("cat "+token, admin.HostBinding{})
	p.write(token, "made-up-first\n")
	p.dialog.will(allow)
	p.runs(p.request(), "made-up-first")
	has(t, p.dialog.last(), script+" --token")
	if strings.Contains(p.dialog.last(), "keyring") {
		t.Errorf("what was just set is warned of: %s", p.dialog.last())
	}
	p.write(token, "made-up-second\n")
	p.runs(p.request(), "made-up-second")
	p.endsWith("request grant exit")

	p.rewrite(script, "touch "+p.path("ran")+"; echo made-up-third")
	p.refuses(p.request(), "was not run")
	p.asks(p.request())
	has(t, p.dialog.last(), "has changed since you approved it", script)
	if p.found("ran") {
		t.Error("the changed script ran")
	}
}

func TestAPassRunsItsSourceAgain(t *testing.T) {
	p := shop(t)
	runs := filepath.Join(t.TempDir(), "runs")
	p.source("echo >> "+runs+"; echo made-up-token", admin.HostBinding{Hosts: []string{"api.example.com"}})
	p.dialog.will(givePass)
	p.passes(p.agent("echo one $K", with("K")))
	p.passes(p.agent("echo two $K", with("K")))
	p.passes(p.agent("echo three"))
	if text, _ := os.ReadFile(runs); len(text) != 2 {
		t.Errorf("it ran %d times for two commands that use it", len(text))
	}
}

func TestARevocationWhileASourceRunsAgainStopsTheCommand(t *testing.T) {
	p := newHome(t)
	p.source("cd "+p.dir+"; while [ -e wait ]; do : > began; sleep 0.01; done; echo made-up", admin.HostBinding{})
	p.dialog.will(allow)
	p.runs(p.request(), "made-up")
	p.write(p.path("wait"), "")
	go func() {
		p.until("began")
		_, _ = p.supervisor.Revoke(t.Context(), control.Revocation{All: true})
		_ = os.Remove(p.path("wait"))
	}()
	p.refuses(p.request(), "revoked")
}

func TestASourcesOutputIsInNoError(t *testing.T) {
	p := newHome(t)
	for script, why := range map[string]string{
		"echo made-up; echo made-up >&2; exit 3": "exit status 3",
		"echo please sign in >&2; exit 1":        "please sign in",
		"echo":                                   "it is empty",
		`printf 'made-up\0'`:                     "NUL byte",
		"yes made-up":                            "printed too much",
		"yes made-up | head -c 2000000":          "over the limit",
	} {
		p.source(script, admin.HostBinding{})
		p.dialog.will(allow)
		_, err := p.gets(p.request())
		if fails(t, err, why); strings.Contains(err.Error(), "made-up") {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestEveryWayToStoreASourceShowsIt(t *testing.T) {
	p := newHome(t)
	script := p.source("echo made-up", admin.HostBinding{})
	shows := func(change admin.Change) {
		t.Helper()
		p.dialog.will(deny)
		fails(t, p.apply(change), "denied")
		has(t, p.dialog.last(), script+" --token", "keygrant will run this command")
	}
	shows(admin.Secret{Name: "NEW", From: "command " + script + " --token"})
	shows(admin.Secret{Name: "K", Keep: true})
	shows(admin.Rename{Dir: p.dir, From: "K", To: "NEW"})
	p.dialog.will(allow)
	must(t, p.remove("K"))
	shows(admin.Secret{Name: "K", Previous: true})
}
