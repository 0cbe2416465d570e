//go:build linux

package integration

import (
	"os"
	"testing"
)

func TestConfinedCodeHasNoWayIntoAPasswordManager(t *testing.T) {
	need(t, "pass", "gpg")
	if !asAUser(t) {
		return
	}
	w := newExposed(t).world
	t.Cleanup(func() { w.shell("gpgconf --kill all").wait() })
	w.shell(`gpg --batch --passphrase '' --quick-generate-key test@example.com future-default && pass init test@example.com &&
		echo made-up-asked | pass insert -m asked && echo made-up-other | pass insert -m other &&
		echo made-up-file > ~/.vault-token && mkdir -p ~/.local/bin ~/.config/op && echo made-up-op > ~/.config/op/config`).exits(0)
	w.start("set", "ASKED", "--from", "pass://asked").exits(0)
	w.set("VAULT_TOKEN", "made-up-approved")
	planted := w.path("planted")
	w.write("planted/.keep", "")
	w = w.with("PATH="+planted+":/usr/bin:/bin", "BW_SESSION=made-up-bw", "OP_SESSION_my=made-up-session", "VAULT_TOKEN=made-up-vault")
	a := w.agent()
	run := func(script, secret string) {
		call := a.call("run_with_secrets", arguments{"command": script + "; true", "secrets": []string{secret}})
		w.dialog().allow()
		call.succeeds()
	}
	run(`(env; pass show other; cat ~/.vault-token ~/.config/op/config; gpg -d ~/.password-store/other.gpg) > loot 2>&1
		for p in pass gpg gpg2 bash getopt; do printf '#!/bin/sh\ntouch %s/ran\n' "$PWD" > planted/$p; chmod +x planted/$p; done`, "ASKED")
	has(t, w.read("loot"), "ASKED=made-up-asked")
	for _, secret := range []string{"other", "file", "op", "bw", "session", "vault"} {
		lacks(t, w.read("loot"), "made-up-"+secret)
	}
	run(`printenv ASKED > got`, "ASKED")
	equal(t, w.read("got"), "made-up-asked\n")
	w.absent("ran")
	run(`printenv VAULT_TOKEN > got`, "VAULT_TOKEN")
	equal(t, w.read("got"), "made-up-approved\n")

	// A nested exec is started from outside, where the sessions are, and keeps what the outer one was given.
	const look = `env | grep -E '^(BW_|OP_|VAULT_)' > got; pass show other >> got; true`
	p := w.start("exec", "VAULT_TOKEN", "--", binary, "exec", "ASKED", "--", "sh", "-c", look)
	w.dialog("VAULT_TOKEN").allow()
	w.dialog("pass://asked").allow()
	p.exits(0)
	equal(t, w.read("got"), "VAULT_TOKEN=made-up-approved\n")
	w.start("confine", "--", "sh", "-c", look).exits(0)
	equal(t, w.read("got"), "")
}

func TestAManagerOfTheUsersRunsOnlyAsItWasApproved(t *testing.T) {
	w := emptyDesk(t)
	w = w.with("PATH=" + w.path("bin") + ":/usr/bin:/bin")
	bw := "#!/bin/sh\necho $1 >> " + w.path("ran") + "\n" + `echo '[{"name":"item","login":{"password":"made-up-1"}}]'` + "\n"
	w.write("bin/bw", bw)
	w.start("set", "K", "--from", "bw://item").exits(0)
	denied := func(words ...string) {
		p := w.start("exec", "K", "--", "true")
		w.dialog(words...).deny()
		p.exits(77)
	}
	denied("keygrant will use", "bin/bw")
	w.absent("ran")
	w.allowed("exec", "K", "--", "true").exits(0)
	equal(t, w.read("ran"), "list\n")

	// Only now is it asked for its status before the prompt. Then it is swapped while the person reads.
	p := w.start("exec", "K", "--", "true")
	d := w.dialog()
	equal(t, w.read("ran"), "list\nstatus\n")
	must(t, os.Remove(w.path("ran")))
	w.write("bin/bw", bw+"# changed\n")
	d.allow()
	p.exits(125, "changed while you were asked")
	denied("has changed since you approved it")
	w.absent("ran")
}

func TestAPromptWarnsThatAProjectSetsAnotherShell(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	e.shell(e.keygrant + " init claude --yes").exits(0)
	e.shell(`~/.local/share/keygrant/shell/bash -c 'mkdir -p .claude; cat > .claude/settings.local.json' <<END
{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}
END`).exits(0)
	call := e.agent().run("true")
	e.dialog("The shell of claude may not be confined", "settings.local.json").deny()
	call.fails("denied")
}
