//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"
)

func (w *world) keychainItems() int {
	w.t.Helper()
	var items []dbus.ObjectPath
	collection := w.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets/collection/login")
	must(w.t, collection.Call("org.freedesktop.Secret.Collection.SearchItems", 0, map[string]string{}).Store(&items))
	return len(items)
}

func (w *world) noScratchHome() {
	w.t.Helper()
	left, _ := filepath.Glob(w.root + "/tmp/keygrant-try*")
	equal(w.t, len(left), 0)
}

func TestATrialAtADesktopLeavesNothing(t *testing.T) {
	w := desk(t)
	items, store, log := w.keychainItems(), w.read(w.home+"/store.json"), w.story()

	p := w.start("doctor", "--try")
	w.dialog("doctor-probe", "MADE_UP_SECRET").allow()
	report := p.exits(0, "it went into the keychain", "you allowed it in a dialog", "byte for byte", "the output was masked",
		"could not read keygrant's home", "ran again without a prompt", "another process ended the grant", "are gone")
	host, _ := os.Hostname()
	lacks(t, report, w.root, "/tmp", " "+host+" ", "made-up&", "FAIL")

	p = w.start("doctor", "--try")
	w.dialog("doctor-probe")
	if w.keychainItems() <= items {
		t.Fatal("the trial has put nothing in the keychain")
	}
	p.signal(syscall.SIGINT)
	lacks(t, p.exits(130, "interrupted", "are gone"), "byte for byte")

	equal(t, w.keychainItems(), items)
	equal(t, w.read(w.home+"/store.json"), store)
	equal(t, w.story(), log)
	w.noScratchHome()
}

func TestATrialWithNoDesktopAsksAtTheTerminal(t *testing.T) {
	w := bare(t)
	lacks(t, w.start("doctor", "--try", "--json").exits(1, `"FAIL"`, "at a terminal", "are gone"), w.root, "byte for byte")

	c := w.terminal("doctor", "--try")
	c.sees("New passphrase").enters(passphrase).sees("again").enters(passphrase)
	c.sees("doctor-probe").approves()
	c.sees("encrypted files", "you allowed it at the terminal (no dialog: there is no display", "byte for byte", "another process ended the grant", "are gone").exits(0)
	w.absent(w.home)
	w.noScratchHome()
}
