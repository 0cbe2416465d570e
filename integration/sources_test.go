//go:build linux

package integration

import (
	"testing"
)

func TestStoringACommandAlwaysAsksAndShowsIt(t *testing.T) {
	w := emptyDesk(t)
	login := w.write("../bin/print-token", "#!/bin/sh\ntouch "+w.path("ran")+"\necho "+value+"\n")
	w = w.with("PATH=" + w.path("../bin") + ":/usr/bin:/bin")
	shown := login + " --scope '<b>a b</b>'"
	set := []string{"set", "S", "--from-command", `print-token --scope "<b>a b</b>"`}
	denied := func(w *world, args ...string) {
		t.Helper()
		p := w.start(args...)
		w.dialog(shown, "keygrant will run this command").deny()
		p.exits(77)
	}
	denied(w, set...)
	w.start("set", "S", "--from-command", "print-token | head").exits(1, "no shell")
	w.start("set", "S", "--from-command", "").exits(1, "empty")
	w.start("set", "S", "--from-command", "no-such-login").exits(1, "not on PATH")
	w.start("set", "S", "--from-command", "echo ghp_"+"madeUp0gh1Login2madeUp3gh4Login5made").exits(1, "holds a key")
	w.allowed(set...).exits(0, "from command "+shown)

	p := w.start("backup", "b.age")
	w.dialog().allow("backup words", "backup words")
	p.exits(0)
	w.allowed("rm", "S").exits(0)
	p = w.start("restore", "b.age")
	w.dialog("b.age").allow("backup words")
	w.dialog(shown).deny()
	p.exits(77)

	w.allowed(append(set, "--project")...).exits(0)
	w.shell("cp -r . ../copy").exits(0)
	denied(w.in("../copy"), "set", "S", "--from", "pass://other")
	w.absent("ran")
}

func TestASourceRunsApartAndConfinedCodeCannotChangeIt(t *testing.T) {
	if !asAUser(t) {
		return
	}
	w := newExposed(t).world
	user := w.root + "/home"
	helper := w.write(user+"/bin/credentials.sh", "echo "+value+"\n")
	w.write(user+"/.aws/config", "[default]\ncredential_process = sh "+helper+" --json\n")
	program := w.write(user+"/bin/aws", "#!/bin/sh\n{ pwd; env; cat; ls "+w.home+"; } > "+w.path("saw")+"\nsh "+helper+"\n")
	p := w.start("set", "S", "--from-command", program)
	w.dialog(program, "does not know where").allow()
	p.exits(0)

	hostile := w.with("AWS_CONFIG_FILE=/made-up", "XDG_STATE_HOME=/made-up", "HTTPS_PROXY=made-up", "PATH=/made-up:/usr/bin:/bin")
	call := hostile.agent().run(`echo "$S"; for f in bin/aws bin/credentials.sh .aws/config .aws/cli/alias; do
		echo changed >> ~/$f || rm ~/$f || echo "kept $f"; done; mv ~/.aws ~/moved || mv ~/bin ~/moved || echo unmoved`, "secrets", []string{"S"})
	w.dialog(program).allow()
	call.succeeds("[S:REDACTED]", "kept bin/aws", "kept bin/credentials.sh", "kept .aws/config", "kept .aws/cli/alias", "unmoved")
	has(t, w.read("saw"), "PWD=/\n", "HOME="+user, "DBUS_SESSION_BUS_ADDRESS=unix:", "confined")
	lacks(t, w.read("saw"), "made-up", "store.json", "DISPLAY")

	// Another HOME would bring other configs.
	p = w.with("HOME="+w.dir, "KEYGRANT_HOME="+w.home).start("exec", "S", "--", "true")
	w.dialog("You have not approved").deny()
	p.exits(77)

	w.allowed("rm", "S").exits(0)
	w.start("confine", "--", "sh", "-c", "echo >> ~/.aws/config").exits(0)
}
