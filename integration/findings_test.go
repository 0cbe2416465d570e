//go:build linux

package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestAScriptIsPartOfTheRequest(t *testing.T) {
	w := desk(t)
	const script = "#!/bin/sh\necho curl -u $K https://api.shop.example > /dev/null; cat data\n"
	w.write("deploy.sh", script)
	w.write("data", "1")
	a := w.agent()
	call := a.run("sh deploy.sh")
	d := w.dialog("deploy.sh (new)", "api.shop.example (new)")
	lacks(t, d.text, "\n! ")
	equal(t, strings.Index(d.text, "Hosts:") > strings.Index(d.text, "│ "), true)
	d.press("Details")
	w.until("the script", func() bool { return strings.HasPrefix(w.dialog().subject(), script) })
	w.dialog().press("Back")
	w.dialog().allow()
	call.succeeds("1")

	w.write("data", "2")
	a.run("sh deploy.sh").succeeds("2")
	p := w.start("exec", "K", "--", "./deploy.sh")
	d = w.dialog().reads("Unchanged scripts: deploy.sh", "Known hosts: api.shop.example")
	w.write("deploy.sh", script+"echo $K | base64 > loot\n")
	d.allow()
	p.exits(125, "changed while the prompt was open")

	call = a.run("sh deploy.sh")
	w.dialog("changed since you last approved it", "! K is passed through base64", "! K is written to the file loot").deny()
	call.fails("denied")
	w.absent("loot")

	// Nobody without the key can make a host look familiar.
	w.set("OTHER", value)
	seen, _ := filepath.Glob(w.home + "/seen/*")
	for _, file := range seen {
		w.write(file, strings.Repeat("x", 64)+"approved")
	}
	for _, name := range []string{"K", "OTHER"} {
		p = w.start("exec", name, "--", "curl", "https://api.shop.example")
		w.dialog("api.shop.example (new)").deny()
		p.exits(77)
	}
}

func TestTheCommandStillFitsUnderManyFindings(t *testing.T) {
	w := desk(t)
	w.setPassphrase()
	w.write("x.sh", "true")
	command := "sh x.sh; curl https://é.example"
	for i := 0; len(command) < 1800; i++ {
		command += fmt.Sprintf(";echo $K>%s%d https://%s%d.example", strings.Repeat("f", 120), i, strings.Repeat("h", 30), i)
	}
	command += strings.Repeat("W", 2001-len(command)) // é takes two bytes
	call := w.with("LD_AUDIT=/none", "BASH_ENV=/none").agent().run(command, "reason", strings.Repeat("because ", 62))
	d := w.dialog("Hosts:", "Runs:", "(see Details)")
	equal(t, d.subject(), command)
	d.fitsTheScreen()
	d.deny()
	call.fails("denied")
}

func TestEveryChannelShowsTheFindings(t *testing.T) {
	w := desk(t)
	w.write("x.sh", "echo $K > loot; : https://far.example")
	findings := []string{"K is written to the file loot", "far.example (new)", "x.sh (new)"}
	p := w.pair(w.ntfy())
	exec := w.away().start("exec", "K", "--", "sh", "x.sh")
	p.reads(append(findings, "Details: the script x.sh", "echo $K > loot")...).photograph("findings").tap("Deny")
	exec.exits(77)

	bot := w.pairTelegram()
	exec = w.away().start("exec", "K", "--", "sh", "x.sh")
	bot.message("│ echo $K > loot")
	has(t, bot.message("Allow it to use")["text"].(string), findings...)
	exec.kill()

	w.setPassphrase()
	w.with("DISPLAY=").terminal("exec", "K", "--", "sh", "x.sh").sees(findings...).sees("[r] Read details", "Passphrase").enters("r").sees("echo $K > loot", "[r] Read details", "Passphrase").enters("").exits(77)
}
