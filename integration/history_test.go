//go:build linux

package integration

import "testing"

func TestOneMistakeCanBeTakenBack(t *testing.T) {
	w := desk(t)
	p := w.pipe("a-mistake-7x", "set", "K")
	w.dialog("Replace the secret K?", "Present value", "--previous").allow()
	p.exits(0)
	p = w.start("rm", "K")
	w.dialog("Remove K").allow()
	p.exits(0, "kept for 30 days", "keygrant set K --previous")
	w.nowhereOnDisk(value)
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
}
