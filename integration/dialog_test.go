//go:build linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestOnlyAllowAllows(t *testing.T) {
	w := desk(t)
	touch := []string{"exec", "K", "--", "touch", "ran"}
	for _, refuse := range []func(*window){
		(*window).deny,
		func(d *window) { d.key("Return") },
		func(d *window) { d.key("Escape") },
		func(d *window) { d.key("alt+F4") },
	} {
		p := w.start(touch...)
		refuse(w.dialog("touch ran"))
		p.exits(77, "denied")
	}
	w.with("KEYGRANT_APPROVAL_TIMEOUT_MS=300").start(touch...).exits(77, "no answer")
	w.with("DISPLAY=").start(touch...).exits(77, "nobody could be asked", "no display")
	w.with("KEYGRANT_APPROVAL_TIMEOUT_MS=soon").start(touch...).exits(125, "KEYGRANT_APPROVAL_TIMEOUT_MS")

	p := w.start(touch...)
	var crashed uint32
	must(t, w.a11y.BusObject().Call("org.freedesktop.DBus.GetConnectionUnixProcessID", 0, w.dialog().app).Store(&crashed))
	must(t, syscall.Kill(int(crashed), syscall.SIGKILL))
	p.exits(125, "without an answer")
	w.absent("ran")

	w.allowed(touch...).exits(0)
	equal(t, w.exists("ran"), true)
}

func TestAnyASCIICommandIsShownWhole(t *testing.T) {
	w := desk(t)
	a := w.agent()
	random := rand.New(rand.NewPCG(1, 2))
	mixed := make([]byte, 2000)
	for i := range mixed {
		mixed[i] = "\t\n"[i%2]
		if random.IntN(20) > 0 {
			mixed[i] = byte(' ' + random.IntN(95))
		}
	}
	for _, command := range []string{
		string(mixed), strings.Repeat("W", 2000), strings.Repeat("a\n", 1000), "x" + strings.Repeat("\t", 1999),
		strings.Repeat(strings.Repeat("w", 51)+" ", 38), `echo <b>&amp; \0 \101 \n %s _x </span>`,
	} {
		call := a.run(command, "reason", strings.Repeat("because ", 62))
		d := w.dialog()
		equal(t, d.subject(), command)
		d.fitsTheScreen()
		d.deny()
		call.fails("denied")
	}
	a.run(strings.Repeat("é", 2001)).fails("error", "2001", "2000")
	w.start("exec", "K", "--", "echo", strings.Repeat("a", 2000)).exits(125, "at most 2000")
}

func TestACommandCannotHideOrPassForTheDialog(t *testing.T) {
	w := desk(t)
	call := w.agent().run("echo \u202eb\u200b\x1b[2K\r\nAllow covers: nothing", "reason", "x\nDirectory: /safe")
	d := w.dialog("‹U+202E›", "‹U+200B›", "‹U+001B›", "‹U+000D›", "│ Allow covers: nothing", "x↵Directory", w.dir, "15 minutes")
	lacks(t, d.text, "\u202e", "\u200b", "\nAllow covers: nothing", "\nDirectory: /safe")
	d.staysOnTop()
	d.deny()
	call.fails("denied")
}

func TestADenyInTheDialogDoesNotMoveOn(t *testing.T) {
	w := desk(t)
	w.setPassphrase()
	c := w.terminal("exec", "K", "--", "touch", "ran")
	w.dialog().deny()
	c.sees("denied").exits(77)
	lacks(t, c.screen.String(), "Passphrase")
	w.absent("ran")
}

func TestTheDialogOfAnAbandonedRequestCloses(t *testing.T) {
	w := desk(t)
	for _, abandon := range waysToAbandon {
		a := w.agent()
		call := a.run("touch ran")
		d := w.dialog()
		abandon(a, call)
		w.noDialog()
		d.allow()
	}
	p := w.start("exec", "K", "--", "touch", "ran")
	w.dialog()
	p.signal(syscall.SIGINT)
	p.exits(130)
	w.noDialog()
	w.absent("ran")
	has(t, w.story(), "request cancelled@dialog")
}

func TestTheEnvironmentCannotAnswer(t *testing.T) {
	w := desk(t)
	w.write("bin/zenity", "#!/bin/sh\necho Allow; exit 1")
	p := w.with("PATH="+w.path("bin")+":/usr/bin:/bin", "ZENITY_CANCEL=0", "ZENITY_EXTRA=0", "ZENITY_OK=1", "GTK_MODULES=evil", "LC_ALL=C").
		start("exec", "K", "--", "touch", "ran", "é")
	d := w.dialog("é")
	var pid uint32
	must(t, w.a11y.BusObject().Call("org.freedesktop.DBus.GetConnectionUnixProcessID", 0, d.app).Store(&pid))
	lacks(t, w.read(fmt.Sprintf("/proc/%d/environ", pid)), "ZENITY_", "GTK_MODULES", w.dir)
	d.deny()
	p.exits(77)

	c := w.with("DISPLAY=").terminal("exec", "K", "--", "touch", "ran")
	c.enters("y").sees("only with a passphrase").exits(77)
	w.absent("ran")
}

func TestTheRealFilesystemServer(t *testing.T) {
	need(t, "mcp-server-filesystem")
	w := desk(t)
	w.write("note.txt", "hello")
	w.write(configFile, "# Our rules\ndeny: [filesystem.move_file] # never\n")
	w.start("add", "pack", "filesystem", "--yes").exits(0, "LOOSER")
	has(t, w.read(configFile), "# Our rules\ndeny: [filesystem.move_file] # never\n")
	w.explains("filesystem.read_text_file", "sensitive ask")
	p := w.start("trust")
	w.dialog("filesystem.read_text_file (pack filesystem): routine").allow()
	p.exits(0)

	a := w.connect(modern, &mcp.ClientOptions{}, "--", "mcp-server-filesystem", w.dir)
	has(t, a.toolNames(), "write_file")
	a.call("read_text_file", arguments{"path": w.path("note.txt")}).succeeds("hello")
	a.call("move_file", arguments{"source": w.path("note.txt"), "destination": w.path("moved")}).fails("denied by the policy", "deny")

	write := arguments{"path": w.path("new.txt"), "content": "one\n<two>"}
	call := a.call("write_file", write)
	w.dialog("filesystem.write_file", `content: "one\n<two>"`, w.path("new.txt"), "15 minutes").deny()
	call.fails("denied")
	w.absent("new.txt")
	w.absent("moved")
	call = a.call("write_file", write)
	w.dialog().allow()
	call.succeeds()
	a.call("write_file", write).succeeds()
	equal(t, w.read("new.txt"), "one\n<two>")

	large := strings.Repeat("a line of é text\n", 5000) + strings.Repeat("x", 300) + "the\u202eend"
	call = a.call("write_file", arguments{"path": w.path("large.txt"), "content": large})
	d := w.dialog("large.txt", "85307 characters")
	d.fitsTheScreen()
	d.press("Details")
	w.until("the whole text", func() bool { return strings.Contains(w.dialog().text, "the‹U+202E›end") })
	d = w.dialog()
	d.fitsTheScreen()
	equal(t, strings.HasPrefix(d.subject(), strings.Replace(large, "\u202e", "‹U+202E›", 1)+"Asked by"), true)
	d.key("Return") // which only goes back
	w.dialog("large.txt").allow()
	call.succeeds()
	equal(t, w.read("large.txt"), large)
}

func TestSilenceAndNoChannelAreNotDenials(t *testing.T) {
	w := desk(t)
	a := w.with("KEYGRANT_APPROVAL_TIMEOUT_MS=200").agent()
	a.run("true", "wait_seconds", 0).job()
	w.until("silence", func() bool { return strings.Contains(w.story(), "unanswered") })
	w.untilWaiting(0)
	a.run("true").fails("no answer")
	equal(t, strings.Count(w.story(), "unanswered"), 2) // the repeat asked again
	w.with("DISPLAY=").agent().run("true").fails("nobody could be asked", "no display")
}

func TestTwoAgentsAreAskedInTurn(t *testing.T) {
	w := desk(t)
	calls := map[string]*pending{"echo one": w.agent().run("echo one"), "echo two": w.agent().run("echo two")}
	w.until("both to wait", func() bool { return strings.Count(w.start("status").exits(0), "waiting") == 2 })
	first := w.dialog()
	first.deny()
	second := w.dialog()
	second.allow()
	calls[first.subject()].fails("denied")
	calls[second.subject()].succeeds(second.subject()[len("echo "):])
}

func TestExecWorksOutWhichSecrets(t *testing.T) {
	w := desk(t)
	w.set("SHOP_DB", "postgres://made-up")
	w.start("exec", "--", "true").exits(125, "name them")
	w.allowed("exec", "--", "sh", "-c", `echo "$K" "${DB-none}"`).exits(0, "[K:REDACTED] none")
	w.with("TOKEN=keygrant://K").allowed("exec", "--", "printenv", "TOKEN").exits(0, "[K:REDACTED]")

	c := w.terminal("exec", "--", "env")
	c.sees("2  SHOP_DB", "Numbers or names").enters("2")
	w.dialog("Real values: SHOP_DB").allow()
	c.sees("SHOP_DB=[SHOP_DB:REDACTED]").exits(0)

	w.write(".env", "DB=keygrant://SHOP_DB\nPORT=1\n")
	p := w.start("exec", "--", "env")
	w.dialog("SHOP_DB as DB").allow()
	lacks(t, p.exits(0, "DB=[SHOP_DB:REDACTED]"), "PORT=", "K=[")
	w.write("other.env", "X=keygrant://K")
	lacks(t, w.allowed("exec", "--env-file", "other.env", "--", "env").exits(0, "X=[K:REDACTED]"), "DB=")
}
