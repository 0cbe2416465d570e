//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRequestSecret(t *testing.T) {
	w := emptyDesk(t)
	a := w.agent()
	ask := arguments{"name": "K", "description": "the <b>mail</b> key"}
	call := a.call("request_secret", ask)
	w.dialog("store K", "the <b>mail</b> key", "test-agent").deny()
	call.fails("denied")
	call = a.call("request_secret", ask)
	w.dialog().allow(value)
	call.succeeds("stored K")
	a.call("request_secret", ask).fails("error", "already stored")
	a.call("request_secret", arguments{"name": "PATH", "description": ""}).fails("error", "which code")
	equal(t, w.valueOf("K"), value)
	lacks(t, a.wire.String(), value)
	w.nowhereOnDisk(value)
}

func TestAFileSecretIsPrivateAndGoneAfterwards(t *testing.T) {
	w := emptyDesk(t)
	content := "\xef\xbb\xbf\x00binary " + value + "\n"
	w.set("K", content, "--file")
	p := w.start("exec", "K", "--", "sh", "-c", `cp "$K" copy; tr -d '\000' <"$K"; stat -c ' %a' "$K" "${K%/*}"; stat -f -c %T "$K"; printf %s "$K" > path`)
	w.dialog().reads("As a file").allow()
	lacks(t, p.exits(0, "[K:REDACTED]", " 600\n 700\ntmpfs"), value)
	equal(t, w.read("copy"), content)
	w.absent(w.read("path"))

	a := w.agent()
	a.run(`printf %s "$K" > path; echo $$ > pid; sleep 100`)
	w.dialog().allow()
	w.pidIn("pid")
	equal(t, w.read(w.read("path")), content)
	a.signal(syscall.SIGKILL)
	w.until("the file to go", func() bool { return !w.exists(filepath.Dir(w.read("path"))) })

	// It stays a file when it is replaced, and an edit of the store cannot change that.
	p = w.pipe("new\n", "set", "K")
	w.dialog("as a file").allow()
	p.exits(0)
	w.start("list").exits(0, "as a file")
	w.write(w.home+"/store.json", strings.Replace(w.read(w.home+"/store.json"), `"file": true`, `"file": false`, 1))
	w.allowed("trust").exits(0)
	w.allowed("exec", "K", "--", "true").exits(125, "other restrictions")
}

func TestASecretInPass(t *testing.T) {
	need(t, "pass", "gpg")
	w := emptyDesk(t)
	t.Cleanup(func() { w.shell("gpgconf --kill all").wait() })
	w.shell("gpg --batch --passphrase '' --quick-generate-key test@example.com future-default && pass init test@example.com").exits(0)
	put := func(text string) { w.shell("printf '" + text + "\\nnotes\\n' | pass insert -mf team/key").exits(0) }
	put(value)
	w.start("set", "K", "--from", "pass://team/key").exits(0)
	p := w.start("exec", "K", "--", "printenv", "K")
	w.dialog("K from pass://team/key, by /usr/bin/pass").allow()
	equal(t, p.exits(0), "[K:REDACTED]\n")
	put("rotated-made-up")
	equal(t, w.valueOf("K"), "rotated-made-up")
	w.start("set", "GONE", "--from", "pass://none").exits(0)
	w.allowed("exec", "GONE", "--", "true").exits(125, "fetching pass://none", "not in the password store")
}

// These programs need an account, so scripts stand in that answer as their manuals say.
func TestOtherPasswordManagers(t *testing.T) {
	w := emptyDesk(t)
	w = w.with("PATH=" + w.path("bin") + ":/usr/bin:/bin")
	for i, c := range []struct{ reference, program, arguments, output string }{
		{"op://Dev Team/api/key", "op", "read|--no-newline|op://Dev Team/api/key|", value},
		{"vault://secret/app#key", "vault", "kv|get|-field=key|secret/app|", value},
	} {
		name := fmt.Sprint("S", i)
		w.start("set", name, "--from", c.reference).exits(0)
		w.write("bin/"+c.program, fmt.Sprintf("#!/bin/sh\nprintf '%%s|' \"$@\" > %s; printf %%s '%s'", w.path("called"), c.output))
		p := w.start("exec", name, "--", "true")
		w.dialog(c.reference).deny()
		p.exits(77)
		w.absent("called")
		equal(t, w.valueOf(name), value)
		equal(t, w.read("called"), c.arguments)
		must(t, os.Remove(w.path("called")))
	}
	w.with("PATH=bin").start("exec", "S0", "--", "/bin/true").exits(125, "op, which is not on PATH")
	for _, bad := range []string{"pass://--help", "op://vault", "vault://secret/app", "file:///etc/passwd"} {
		w.start("set", "BAD", "--from", bad).exits(1, "a reference is")
	}
}

func TestBackupAndRestore(t *testing.T) {
	w := desk(t)
	w.set("F", "\x00file\n", "--file", "--desc", "a file")
	p := w.start("backup", "b.age")
	w.dialog("Export every secret", "F, K", w.path("b.age")).deny()
	p.exits(77)
	w.absent("b.age")
	p = w.start("backup", "b.age")
	w.dialog().allow("backup words", "backup words")
	p.exits(0)
	w.start("backup", "b.age").exits(1, "never replaces")
	w.nowhereOnDisk(value)

	laptop := w.with("DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=disabled:", "KEYGRANT_HOME="+w.path("new-home"))
	c := laptop.terminal("restore", "b.age").sees("New passphrase").enters(passphrase).sees("again").enters(passphrase).approves()
	c.sees("Passphrase of the backup").enters("wrong").sees("not its passphrase", "Passphrase of the backup").enters("backup words").sees("restored 2 secrets").exits(0)
	laptop.start("list").exits(0, "as a file", "a file")
	laptop.terminal("exec", "K", "--no-redact", "--", "printenv", "K").approves().sees(value)

	p = w.pipe("newer-made-up", "set", "K")
	w.dialog().allow()
	p.exits(0)
	for _, replace := range []bool{false, true} {
		p = w.start("restore", "b.age")
		w.dialog("Restore the secrets").allow("backup words")
		if d := w.dialog("Go back to the older values", "│ K (stored "); replace {
			d.allow()
			p.exits(0, "1 already matched")
			equal(t, w.valueOf("K"), value)
		} else {
			d.deny()
			p.exits(77)
			equal(t, w.valueOf("K"), "newer-made-up")
		}
	}
	whole := w.read("b.age")
	w.write("cut.age", whole[:len(whole)-9])
	p = w.start("restore", "cut.age")
	w.dialog().allow("backup words")
	p.exits(1, "damaged")
	w.write("text", "hello")
	w.start("restore", "text").exits(1, "not a keygrant backup")
}

func TestCompletionsIncludeSecretNames(t *testing.T) {
	need(t, "zsh", "fish")
	w := server(t)
	w.set("STRIPE_KEY", value)
	w = w.with("PATH=" + filepath.Dir(binary) + ":/usr/bin:/bin")
	for shell, load := range map[string]string{"bash --norc": "source <(keygrant completion bash)", "zsh -f": "source <(keygrant completion zsh)"} {
		c := w.atTerminal(w.command(strings.Fields(shell)[0], strings.Fields(shell)[1], "-i")).enters(load + "; echo loaded$((1+1))").sees("loaded2")
		c.types("keygrant exec K,V=STR\t").sees("IPE_KEY").types("\x15keygrant phone unp\t").sees("air")
	}
	w.shell(`fish -c 'keygrant completion fish | source; complete -C "keygrant rm S"; complete -C "keygrant exec --no-r"; complete -C "keygrant init cod"'`).
		exits(0, "STRIPE_KEY\n--no-redact\ncodex\n")
}
