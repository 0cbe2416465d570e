//go:build linux

package integration

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/godbus/dbus/v5"
)

func TestACopiedHomeAndItsOriginalAreApart(t *testing.T) {
	w := desk(t)
	copyHome := func(name string) *world {
		must(t, os.CopyFS(w.path(name), os.DirFS(w.home)))
		return w.with("KEYGRANT_HOME=" + w.path(name))
	}
	changed, untouched := copyHome("changed"), copyHome("untouched")
	changed.set("NEW", "made-up-new")
	changed.allowed("rm", "K").exits(0)
	equal(t, w.valueOf("K"), value)
	w.allowed("rm", "K").exits(0)
	equal(t, untouched.valueOf("K"), value)
	must(t, os.Rename(w.path("changed"), w.path("moved")))
	equal(t, w.with("KEYGRANT_HOME="+w.path("moved")).valueOf("NEW"), "made-up-new")
}

func TestABackupKeepsWhatIsLeft(t *testing.T) {
	w := desk(t)
	w.set("GONE", "made-up-gone")
	var store struct {
		Secrets map[string]struct{ Item struct{ ID string } }
	}
	must(t, json.Unmarshal([]byte(w.read(w.home+"/store.json")), &store))
	var unlocked, locked []dbus.ObjectPath
	attributes := map[string]string{"username": store.Secrets["GONE"].Item.ID + ".1"}
	must(t, w.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets").Call("org.freedesktop.Secret.Service.SearchItems", 0, attributes).Store(&unlocked, &locked))
	equal(t, len(unlocked), 1)
	must(t, w.bus.Object("org.freedesktop.secrets", unlocked[0]).Call("org.freedesktop.Secret.Item.Delete", 0).Err)

	p := w.start("backup", "b.age")
	w.dialog("left out", "GONE").allow("backup words", "backup words")
	p.exits(1, "wrote 1 secret", "gone or damaged: GONE")
	other := w.with("KEYGRANT_HOME=" + w.path("other"))
	p = other.start("restore", "b.age")
	w.dialog().allow("backup words")
	p.exits(0, "restored 1 secret")
	equal(t, other.valueOf("K"), value)
}

// bw needs an account, so a script stands in that searches as its source does.
func TestBitwardenGivesOnlyTheItemNamed(t *testing.T) {
	w := emptyDesk(t)
	w = w.with("PATH=" + w.path("bin") + ":/usr/bin:/bin")
	w.write("bin/bw", `#!/bin/sh
bank='{"id":"1","name":"My bank","notes":"pays Stripe","login":{"password":"made-up-bank"}}'
case "$1 $BW_SESSION" in
"status open") echo '{"status":"unlocked"}' ;;
status*) echo '{"status":"locked"}' ;;
"get open") echo "$bank" ;;
"list open") echo "[$bank]" ;;
*) echo "Vault is locked." >&2; exit 1 ;;
esac`)
	w.start("set", "PAY", "--from", "bw://stripe").exits(0)
	w.start("set", "BANK", "--from", "bw://My bank").exits(0)
	unlocked := w.with("BW_SESSION=open")
	unlocked.allowed("exec", "PAY", "--", "touch", "ran").exits(125, "no item has exactly that name")
	w.absent("ran")
	equal(t, unlocked.valueOf("BANK"), "made-up-bank")
	w.start("exec", "BANK", "--", "true").exits(125, "locked", "export BW_SESSION=")
}

func TestOneMistakeCanBeTakenBack(t *testing.T) {
	w := desk(t)
	p := w.pipe("a-mistake-7x", "set", "K")
	w.dialog("Replace the secret K?", "Current value", "--previous").allow()
	p.exits(0)
	p = w.start("rm", "K")
	w.dialog("Remove K").allow()
	p.exits(0, "kept for 30 days", "keygrant set K --previous")
	w.nowhereOnDisk(value)
	copied := w.with("KEYGRANT_HOME=" + w.path("copy"))
	must(t, os.CopyFS(w.path("copy"), os.DirFS(w.home)))
	for range 2 {
		p = w.start("set", "K", "--previous")
		w.dialog("Bring back the earlier value of K?").allow()
		p.exits(0, "brought back")
	}
	equal(t, w.valueOf("K"), value)
	p = w.start("rm", "K", "--purge")
	w.dialog("None can be brought back").allow()
	p.exits(0, "erased K")
	w.start("set", "K", "--previous").exits(1, "no earlier value of K")

	// The original has erased the keychain's items, so the copy reads its spares.
	for range 2 {
		copied.allowed("set", "K", "--previous").exits(0)
	}
	equal(t, copied.valueOf("K"), value)
}

func TestAnOldBranchDoesNotBringARotatedKeyBack(t *testing.T) {
	w := emptyDesk(t)
	w.write(".env", "API_KEY=old-"+value+"\n")
	w.start("import", "--yes").exits(0)
	p := w.pipe("new-"+value, "set", "API_KEY")
	w.dialog("Replace the secret API_KEY").allow()
	p.exits(0)
	withReference := w.read(".env")
	w.write(".env", "API_KEY=old-"+value+"\n")
	w.start("import", "--yes").exits(0, "OUTDATED", "the newer one stays")
	equal(t, w.read(".env"), withReference)
	equal(t, w.valueOf("API_KEY"), "new-"+value)
}
