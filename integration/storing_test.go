//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
)

func TestValuesComeBackExactly(t *testing.T) {
	w := emptyDesk(t)
	for name, c := range map[string]struct{ given, want string }{
		"OVER_WINDOWS": {strings.Repeat("x", 2561), strings.Repeat("x", 2561)},
		"LARGEST":      {strings.Repeat("y", 64<<10) + "\n", strings.Repeat("y", 64<<10)},
		"SPACES":       {"  a\r\nb \xff\n\n", "  a\r\nb \xff\n"},
		"POWERSHELL":   {"\xff\xfea\x00b\x00\r\x00\n\x00", "ab"},
	} {
		w.set(name, c.given)
		equal(t, w.valueOf(name), c.want)
	}
	_ = filepath.WalkDir(w.home, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("others can reach %s (%v)", path, err)
		}
		return nil
	})
}

func TestBadSecretsAreRefusedWithTheReason(t *testing.T) {
	w := bare(t)
	w.pipe("a\x00b", "set", "K").exits(1, "--file")
	w.pipe(strings.Repeat("x", 1<<20), "set", "K").exits(1, "64 KiB")
}

func TestListShowsDescriptionsAndUse(t *testing.T) {
	w := server(t)
	w.set("D", value, "--desc", "for \x1b[2Jtests")
	w.start("list").exits(0, "never", "for ‹U+001B›[2Jtests")
	w.allowed("exec", "D,K", "--", "true").exits(0)
	lacks(t, w.start("list").exits(0, " ago"), "never")
	equal(t, w.start("--home", w.path("second"), "list", "--json").exits(0), "[]\n")
}

func TestAKeychainInTroubleIsNamed(t *testing.T) {
	w := desk(t)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "unix", w.root+"/silent")
	must(t, err)
	defer silent.Close()
	hung := w.with("DBUS_SESSION_BUS_ADDRESS=unix:path="+w.root+"/silent").start("exec", "K", "--", "true")

	sandbox := w.with("DBUS_SESSION_BUS_ADDRESS=unix:path=" + w.root + "/hidden")
	sandbox.start("exec", "K", "--", "true").exits(125, "keychain cannot be reached", "run_with_secrets")
	w.with("DBUS_SESSION_BUS_ADDRESS=disabled:").pipe(value, "set", "NEW").exits(1, "keychain cannot be reached")

	login := []dbus.ObjectPath{"/org/freedesktop/secrets/collection/login"}
	must(t, w.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets").Call("org.freedesktop.Secret.Service.Lock", 0, login).Err)
	refused := w.start("exec", "K", "--", "true")
	w.dialog().press("Cancel")
	refused.exits(125, "keychain is locked: its prompt was refused")
	w.start("exec", "K", "--", "true").exits(125, "keychain is locked", "try again in")
	w.start("list").exits(0, "K")
	hung.exits(125, "did not answer")
}

// Under load, any other first call aborts gnome-keyring about once in a thousand.
func TestEachConnectionGreetsTheKeychainFirst(t *testing.T) {
	need(t, "dbus-monitor")
	w := emptyDesk(t)
	monitor := w.spawn(w.command("dbus-monitor", "--session", "type=method_call,destination=org.freedesktop.secrets"))
	w.until("the monitor", func() bool { return strings.Contains(monitor.stdout.String(), "NameLost") })
	w.set("K", value)
	w.valueOf("K")
	w.until("the read", func() bool { return strings.Contains(monitor.stdout.String(), "member=GetSecret") })
	seen := map[string]bool{}
	for _, call := range strings.Split(monitor.stdout.String(), "method call ")[1:] {
		if sender := strings.Fields(call)[1]; !seen[sender] {
			seen[sender] = true
			has(t, call, `string "Collections"`)
		}
	}
	equal(t, len(seen), 2)
}

func TestPassphraseOnADesktop(t *testing.T) {
	w := desk(t)
	w.setPassphrase()
	lacks(t, w.read(w.home+"/store.json"), "AGE-SECRET-KEY")

	p := w.start("exec", "K", "--", "printenv", "K")
	w.dialog("printenv K").allow("a wrong guess")
	w.dialog("Wrong passphrase", "printenv K").allow(passphrase)
	p.exits(0, "[K:REDACTED]")

	p = w.pipe(value, "set", "NEW")
	w.dialog("Store the new secret NEW").allow(passphrase)
	p.exits(0)

	a := w.agent()
	call := a.run(strings.Repeat("\n", 1996) + "true")
	d := w.dialog()
	d.fitsTheScreen()
	d.allow(passphrase)
	call.succeeds()
	a.granted("echo no passphrase this time")
	w.start("status").exits(0, "unlocked")
	w.start("revoke", "--all").exits(0)
	call = a.run("true")
	w.dialog().allow(passphrase)
	call.succeeds()

	p = w.start("passphrase", "remove")
	w.dialog("Remove keygrant's passphrase").allow(passphrase)
	p.exits(0)
	equal(t, w.valueOf("K"), value)
	a.granted("true")
}

// This is the README's first command, on a machine with nothing but keygrant.
func TestFirstUseAtATerminal(t *testing.T) {
	w := bare(t)
	c := w.terminal("exec", "API_KEY", "--", "sh", "-c", `echo "$API_KEY"`)
	c.sees("no keychain", "New passphrase").enters("short").sees("again").enters("short").sees("at least 8")
	c.sees("New passphrase").enters(passphrase).sees("again").enters(passphrase)
	c.sees("\n").enters(value) // pasted before its prompt has appeared
	c.sees("Value of API_KEY", `sh -c 'echo "$API_KEY"'`, "Real values:", "API_KEY").approves()
	c.sees("[API_KEY:REDACTED]").exits(0)
	lacks(t, c.screen.String(), value, passphrase)
	w.nowhereOnDisk(value)
	w.terminal("passphrase", "remove").sees("nothing else protects them").exits(1)
}

func TestAuditIsFilteredAndVerified(t *testing.T) {
	w := desk(t)
	w.set("OTHER", value)
	w.allowed("exec", "K", "--", "sh", "-c", "exit 3").exits(3)
	p := w.start("exec", "OTHER", "--", "echo", "\x1b[2J")
	w.dialog().deny()
	p.exits(77)
	lacks(t, w.start("audit", "--since", "1h").exits(0, "allowed", "at dialog", "status 3", w.dir, "‹U+001B›"), "\x1b")
	lacks(t, w.start("audit", "--secret", "K").exits(0, "status 3"), "denied")
	lacks(t, w.start("audit", "--verdict", "denied").exits(0, "OTHER  echo"), "exit 3")
	equal(t, strings.Count(w.start("audit", "-n", "1").exits(0, "denied"), "\n"), 1)
	w.start("audit", "--since", "2999-01-01").exits(0, "no records")

	w.write(w.home+"/audit.jsonl", strings.Replace(w.read(w.home+"/audit.jsonl"), "exit 3", "exit 0", 1))
	w.start("audit", "verify").exits(1, "record 3")
}

func TestTwentySetsAtOnce(t *testing.T) {
	w := emptyDesk(t)
	var sets []*process
	var want strings.Builder
	for i := range 20 {
		sets = append(sets, w.pipe(fmt.Sprint("value-", i), "set", fmt.Sprintf("S%02d", i)))
		fmt.Fprintf(&want, "S%02d=value-%d\n", i, i)
	}
	for _, p := range sets {
		p.exits(0)
	}
	equal(t, w.allowed("exec", "--all", "--no-redact", "--", "sh", "-c", "env | grep '^S[0-9]' | sort").exits(0), want.String())
	w.start("audit", "verify").exits(0, "intact")
}

func TestTheKeychainHoldsOnlyEncryptedValues(t *testing.T) {
	need(t, "secret-tool")
	w := desk(t)
	var store struct{ ID string }
	must(t, json.Unmarshal([]byte(w.read(w.home+"/store.json")), &store))
	items := w.shell("secret-tool search --all service keygrant-"+store.ID).exits(0, "secret = YWdlLWVuY3J5cHRpb24") // age's header, in base64
	lacks(t, items, value)
	w.nowhereOnDisk(value)
}
