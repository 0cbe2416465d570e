//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"keygrant/internal/approval"
)

var recoveryKeyShape = regexp.MustCompile(`KG\w{3}(-\w{5}){11}`)

func (w *world) emptyKeychain() {
	w.t.Helper()
	var unlocked, locked []dbus.ObjectPath
	service := w.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets")
	must(w.t, service.Call("org.freedesktop.Secret.Service.SearchItems", 0, map[string]string{}).Store(&unlocked, &locked))
	for _, item := range unlocked {
		must(w.t, w.bus.Object("org.freedesktop.secrets", item).Call("org.freedesktop.Secret.Item.Delete", 0).Err)
	}
}

// readsRecoveryKey copies the key from its window, and closes that with a button.
func (w *world) readsRecoveryKey(button string) string {
	w.t.Helper()
	d := w.dialog("Your keygrant recovery key")
	key := recoveryKeyShape.FindString(d.text)
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		args, _ := os.ReadFile(file)
		lacks(w.t, string(args), key)
	}
	time.Sleep(approval.TypingTime)
	d.press(button)
	return key
}

func TestALostKeychainIsRecovered(t *testing.T) {
	w := emptyDesk(t)
	original := "API_KEY=" + value + "\n"
	w.write(".env", original)
	c := w.terminal("import").sees("numbers to switch").enters("y").sees("Make a recovery key").enters("")
	w.dialog("Make a recovery key?").allow()
	key := w.readsRecoveryKey("I have saved it")
	c.sees("covers every secret").exits(0)
	lacks(t, c.screen.String(), key)
	w.set("LATER", "made-up-earlier")
	p := w.pipe("made-up-later", "set", "LATER")
	w.dialog().allow()
	p.exits(0)

	p = w.start("backup", "--recovery-key")
	w.dialog("Replace the recovery key?").allow()
	unconfirmed := w.readsRecoveryKey("Cancel")
	p.exits(1, "the earlier recovery key still works")

	a := w.agent()
	a.call("list_secrets", arguments{}).succeeds("LATER")
	w.emptyKeychain()
	before := w.read(w.home + "/store.json")
	const cause, step = "items are gone from the keychain", "`keygrant restore` and type your recovery key"
	w.write("other.env", "OTHER_KEY="+value+"\n")
	for _, args := range []string{
		"list", "status", "doctor", "exec -- true", "set NEW", "set LATER", "set LATER --previous", "rm LATER", "rm LATER --purge",
		"rename LATER SOONER", "backup b.age", "backup --recovery-key", "import other.env --yes", "import --undo .env",
		"passphrase set", "phone test", "uninstall --yes",
	} {
		p := w.pipe(value, strings.Fields(args)...)
		p.wait()
		said := strings.Join(strings.Fields(args+": "+p.stdout.String()+p.stderr.String()), " ")
		has(t, said, cause, step)
		lacks(t, said, "was edited", "correct that")
	}
	a.call("list_secrets", arguments{}).fails("error", cause, "Never ask for the recovery key")
	a.run("true", "secrets", []string{"LATER"}).fails("error", cause)
	a.call("request_secret", arguments{"name": "NEW", "description": "a test"}).fails("error", cause)
	equal(t, w.read(w.home+"/store.json"), before)

	p = w.start("restore")
	w.dialog("Recover your secrets").allow(key[:len(key)-1])
	w.dialog("has a typo").allow(unconfirmed)
	w.dialog("was replaced or belongs to another home").allow(strings.ToLower(strings.ReplaceAll(key, "-", " ")))
	p.exits(0, "recovered 2 secrets")
	p = w.start("uninstall", "--yes")
	w.dialog().allow()
	p.exits(0)
	equal(t, w.read(".env"), original)
	w.nowhereOnDisk(key)
	w.nowhereOnDisk(strings.ReplaceAll(key, "-", "")[2:])
}

func TestALostKeychainWithNoRecoveryKey(t *testing.T) {
	w := desk(t)
	p := w.start("doctor")
	p.wait()
	has(t, p.stdout.String(), "backup --recovery-key")
	p = w.start("backup", "b.age")
	w.dialog("Export").allow(passphrase, passphrase)
	p.exits(0)

	w.emptyKeychain()
	w.start("restore").exits(1, "items are gone from the keychain", "There is no recovery key", "keygrant restore FILE", "keygrant trust")
	p = w.start("restore", "b.age")
	w.dialog("Restore the secrets").allow(passphrase)
	w.dialog("Start again").allow()
	p.exits(0, "restored 1 secret")

	w.emptyKeychain()
	p = w.start("trust")
	w.dialog("Start again").allow()
	p.exits(0, "names the secrets that were lost")
	w.set("K", value)
	lacks(t, w.start("status", "--json").exits(0), "problems")

	asked := w.terminal("uninstall").sees("backup").enters("n").sees("Delete every secret").enters("y")
	w.dialog("permanently", "started again").allow()
	asked.exits(0)
	left, _ := filepath.Glob(w.home + "/lost-*")
	equal(t, len(left), 0)
}

func TestAForgottenPassphraseIsRecoveredAtATerminal(t *testing.T) {
	w := server(t)
	// With no terminal of its own, it cannot be answered through `keygrant approve` either.
	w.start("backup", "--recovery-key").exits(77, "nobody could be asked")

	c := w.terminalShell("-c", `"$KG" backup --recovery-key >piped 2>&1`).approves().sees("I have saved it")
	key := recoveryKeyShape.FindString(c.screen.String())
	time.Sleep(approval.TypingTime)
	c.enters("").exits(0)
	lacks(t, w.read("piped"), key)

	c = w.terminal("restore").sees("Recovery key: ")
	time.Sleep(approval.TypingTime)
	c.enters(key).sees("New passphrase: ").enters("another made-up phrase").sees("again").enters("another made-up phrase")
	c.sees("recovered 1 secret").exits(0)
	lacks(t, c.screen.String(), key)
	w.write("want", value)
	c = w.terminal("exec", "K", "--", "sh", "-c", `test "$K" = "$(cat want)"`)
	c.sees("Passphrase to allow").types("another made-up phrase\r").exits(0)
}
