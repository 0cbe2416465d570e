//go:build linux

package integration

import (
	"os"
	"testing"
)

func TestOneMistakeCanBeTakenBack(t *testing.T) {
	w := desk(t)
	p := w.pipe("a-mistake-7x", "set", "K")
	w.dialog("Replace the secret K?", "Present value", "--previous").allow()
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

func TestAnOlderBackupBringsBackOnlyWhatIsMissing(t *testing.T) {
	w := desk(t)
	w.set("GONE", "gone-"+value)
	p := w.start("backup", "b.age")
	w.dialog().allow("backup words", "backup words")
	p.exits(0)
	w.allowed("rm", "GONE").exits(0)
	p = w.pipe("newer-made-up", "set", "K")
	w.dialog().allow()
	p.exits(0)
	p = w.start("restore", "b.age")
	w.dialog("Restore the secrets").allow("backup words")
	p.exits(0, "restored 1 secret", "kept the newer K")
	equal(t, w.valueOf("K"), "newer-made-up")
	equal(t, w.valueOf("GONE"), "gone-"+value)
}
