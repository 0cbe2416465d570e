//go:build linux

package integration

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"keygrant/internal/agentshell"
)

const wayOut = "use `keygrant exec --unconfined`"

// confinedServer has the bound key K, the plain secret L, the file F, a passphrase and no display.
func confinedServer(t *testing.T) *world {
	need(t, "bash")
	w := emptyServer(t)
	w.set("K", madeUpValue(1))
	w.set("L", "nested-7xQ2mVb9Lk4TzR8w")
	w.set("F", "file-3pW6yHn1Dc5GsJ0e", "--file")
	if w.level() == "" {
		missing(t, "a kernel with user namespaces")
	}
	w.env = append(w.env, "KG="+binary)
	return w
}

// approveNested answers from another terminal, as a nested exec never asks at the one that confined code has.
func (w *world) approveNested(texts ...string) {
	w.t.Helper()
	w.asked(append(texts, "a confined command")...).allow()
}

func TestExecLeavesNoRouteOpen(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	e.set("L", madeUpValue(2))
	exec := func(args ...string) *process {
		return e.spawn(e.command(e.keygrant, append([]string{"exec"}, args...)...))
	}
	p := exec("K", "--", "./routes.sh")
	e.dialog("Confined").allow()
	equal(t, findings(t, p.exits(0)), "")

	p = exec("K", "--", e.keygrant, "exec", "L", "--", "./routes.sh")
	e.dialog("Real values: K").allow()
	e.dialog("Placeholder only: L", "Confined", "a confined command").allow()
	equal(t, findings(t, p.exits(0)), "")

	// Only an approval gets a nested command out, though it needs no other secret. It then has the desktop again.
	p = exec("K", "--", "env", "XDG_STATE_HOME=/chosen",
		e.keygrant, "exec", "--unconfined", "--", "sh", "-c", "xprop -root > /dev/null && ./routes.sh")
	e.dialog("Real values: K").allow()
	e.dialog("leave its confinement", "It runs unconfined", "It has set", "XDG_STATE_HOME").allow()
	if open := findings(t, p.exits(0)); strings.Count(open, "open: ") != strings.Count(e.read("routes.sh"), "\nroute ") {
		t.Errorf("not every route is open without confinement: %s\n%s", open, e.read("errors"))
	}
	has(t, e.start("audit").exits(0), "unconfined")
}

func TestExecNamesWhatConfinementRefused(t *testing.T) {
	need(t, "secret-tool")
	w := desk(t)
	w.write("package.json", `{"scripts": {"dev": "node server.js"}}`)
	w.write("server.js", `require("./edited.js")`)
	w.write("edited.js", `console.log(require("fs").readdirSync("`+w.home+`"))`)
	if w.level() == "" {
		missing(t, "a kernel with user namespaces")
	}
	need(t, "npm")
	lacks(t, w.allowed("exec", "K", "--", "npm", "run", "dev").exits(0, "confined"), "store.json")

	// The hints come while the command runs, and once each.
	const script = `secret-tool lookup a b; secret-tool lookup a b; "$BROWSER" http://localhost 2> /dev/null; until [ -e stop ]; do sleep 0.05; done`
	p := w.allowed("exec", "K", "--", "sh", "-c", script)
	w.until("both hints", func() bool { return strings.Count(p.stderr.String(), wayOut) == 2 })
	w.write("stop", "")
	p.exits(0, "seems to need the keyring", "seems to need to open a browser")
	lacks(t, p.stderr.String(), "a window")

	// A mere word counts only in a failure.
	for status, want := range map[string]bool{"0": false, "1": true} {
		p = w.allowed("exec", "K", "--", "sh", "-c", "echo Compiling dbus >&2; exit "+status)
		p.wait()
		equal(t, strings.Contains(p.stderr.String(), wayOut), want)
	}

	w.allowed("exec", "K", "--", "sh", "-c", "echo gpg: signing failed: No such file or directory >&2; exit 2").exits(2, "gpgconf --kill")

	// An agent that is started under exec has its server, and its commands get the same hint.
	wait := w.allowNext("Real values: K")
	a := w.connectTo(w.command(binary, "exec", "K", "--", binary, "mcp"), modern, &mcp.ClientOptions{})
	wait()
	has(t, a.granted("secret-tool lookup a b; true"), "seems to need the keyring", `"unconfined": true`)
}

func TestANestedExecAsksThroughTheOuterOne(t *testing.T) {
	if os.Geteuid() == 0 && !asAUser(t) {
		return
	}
	w := confinedServer(t)
	w.write("outer", `#!/bin/bash
		$KG list
		$KG exec K -- sh -c 'test "$(readlink /proc/self/ns/mnt)" = "$0" && echo "same $K"' "$(readlink /proc/self/ns/mnt)"
		mkdir sub && cd sub
		echo piped | DISPLAY=:99 HOME=/nowhere $KG --home "$1" exec L -- ../middle <(echo extra) $'\xe9'
		echo "status $? L=$L"`)
	w.write("middle", `#!/bin/bash
		echo "$(cat) $(cat "$1") $(printf %s "$2" | od -An -tx1) in ${PWD##*/} with $K $L"
		echo $$ > ../pid
		$KG --home "$KEYGRANT_CONFINED" exec F -- sh -c 'cat "$F"; echo " $L"; grep -c L= /proc/$(cat ../pid)/environ; exit 9'`)
	p := w.allowed("exec", "K", "--", "./outer", w.home)
	w.approveNested("Real values: L")
	w.approveNested("Real values: F")
	p.exits(0, "`keygrant list` cannot reach", "same [K:REDACTED]", "piped extra  e9 in sub with [K:REDACTED] [L:REDACTED]",
		"[F:REDACTED] [L:REDACTED]", "Permission denied", "status 9 L=\n")

	// It keeps the outer one's files, and ends with the inner keygrant, though it ignores being asked to.
	p = w.allowed("exec", "F", "--", "sh", "-c", `$KG exec L -- sh -c 'trap "" TERM; cat "$F"; echo $$ > nested; exec sleep 600' &
		echo $! > inner; wait; until [ -e stop ]; do sleep 0.05; done`)
	w.approveNested()
	nested := w.pidIn("nested")
	must(t, syscall.Kill(w.pidIn("inner"), syscall.SIGKILL))
	w.untilGone(nested)
	w.write("stop", "")
	p.exits(0, "[F:REDACTED]")
}

func TestOnlyItsOwnCommandReachesARelay(t *testing.T) {
	w := confinedServer(t)
	w.allowed("exec", "K", "--", "sh", "-c", `echo "$KEYGRANT_RELAY" > relay; echo $$ > pid; exec sleep 600`)
	w.pidIn("pid")
	address := strings.TrimSpace(w.read("relay"))
	token, path, _ := strings.Cut(address, "@")
	shell := agentshell.Command(binary, w.level(), w.home, "/bin/sh")
	other := w.with("KEYGRANT_RELAY=" + address)
	other.spawn(other.command(shell[0], append(shell[1:], "-c", "$KG wrap -- touch ran")...)).exits(125, "this shell is confined")

	guesser := w.with("KEYGRANT_CONFINED="+w.home, "KEYGRANT_RELAY="+strings.Repeat("A", len(token))+"@"+path)
	guesser.start("wrap", "--", "touch", "ran").exits(125, "without an answer")
	w.absent("ran")
}

func TestANestedExecHasJobControl(t *testing.T) {
	if os.Geteuid() == 0 && !asAUser(t) {
		return
	}
	w := confinedServer(t)
	c := w.terminalShell("-i").sees("ready>").enters(`$KG exec K -- env PS1='in''ner> ' bash --norc`).approves().sees("inner>")
	c.enters(`$KG exec L -- sh -c 'tty -s && echo "up$((1+1))" > /dev/tty; read x; stty size; echo "got $x $L"; exec sleep 600'`)
	w.approveNested()
	c.sees("up2").types("\x1a").sees("Stopped", "inner>").enters("bg").enters(`sleep 0.3; echo "mine$((1+2))"`).sees("mine3")
	must(t, pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 99}))
	c.enters("fg").sees("read x")
	w.shell("sleep 0.5").exits(0) // for it to take the keyboard
	c.enters("it").sees("30 99", "got it [L:REDACTED]").types("\x03").sees("inner>").enters("echo status $?").sees("status 130")

	// In a pipeline it has no terminal of its own.
	c.enters(`$KG exec L -- sh -c 'echo $$ > pid; exec sleep 600' | cat`)
	w.approveNested()
	pid := w.pidIn("pid")
	isStopped := func() bool {
		return strings.Contains(w.read("/proc/"+strings.TrimSpace(w.read("pid"))+"/stat"), ") T ")
	}
	c.types("\x1a").sees("Stopped")
	w.until("the command to stop", isStopped)
	c.enters("fg")
	w.until("the command to go on", func() bool { return !isStopped() })
	c.types("\x03")
	w.untilGone(pid)
}

func TestATerminalThatConfinedCodeMadeLeadsToNoOther(t *testing.T) {
	need(t, "script")
	w := confinedServer(t)
	if !w.exists("/dev/console") {
		missing(t, "/dev/console")
	}
	// The first terminal inside is /dev/pts/0, and this makes sure that there is one of that name outside.
	w.newConsole(80)
	p := w.allowed("exec", "K", "--", "script", "-qec", `$KG exec L -- stat -c %t /dev/console > device`, os.DevNull)
	w.approveNested()
	p.exits(0)
	const pseudoTerminals = "88\n"
	equal(t, w.read("device") == pseudoTerminals, false)
}
