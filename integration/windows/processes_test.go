//go:build linux && interop

package windows

import (
	"os"
	"strings"
	"testing"
)

// locked returns a machine where K is stored in files, under a passphrase that is cheap to check.
func locked(t *testing.T) *world {
	t.Helper()
	w := emptyDesk(t)
	must(t, os.CopyFS(w.path(w.profile+`\.keygrant`), os.DirFS("../testdata/cheap-home")))
	return w.with("DISPLAY=")
}

func (c *console) approves() *console {
	c.w.t.Helper()
	return c.sees("Passphrase to allow").types(passphrase + "\r")
}

func TestValuesAreTypedAtAConsole(t *testing.T) {
	w := locked(t)
	const typed = "pässwörd-€-密码-4f9c2b7e"
	pasted := strings.Repeat("0123456789", 500)
	for name, keys := range map[string]string{"TYPED": "wrong\x15" + typed + "x\x7f", "PASTED": pasted} {
		c := w.terminal("set", name).sees("(hidden):").types(keys + "\r")
		c.approves().exits(0)
		lacks(t, c.screen(), "4f9c2b7e", "wrong", "0123456789", passphrase)
	}
	w.write("save.js", `require("fs").writeFileSync("got", process.env.TYPED + " " + process.env.PASTED)`)
	w.terminal("exec", "TYPED,PASTED", "--", "node", "save.js").sees("save.js").approves().exits(0)
	equal(t, w.read("got"), typed+" "+pasted)

	// Wine drops a Ctrl-C from a pseudo-terminal, so package terminal tests that key.
	w.terminal("set", "ABANDONED").sees("(hidden):").types("half\x15\x04").sees("cancelled").exits(1)
	lacks(t, w.start("list").exits(0), "ABANDONED")
}

func TestStatusApproveAndRevokeReachOtherProcesses(t *testing.T) {
	w := locked(t)
	server := w.agent()
	w.write("wait.js", `require("fs").writeFileSync("got", process.env.K); setInterval(() => {}, 1000)`)
	exec := w.start("exec", "K", "--", "node", "wait.js")
	w.until("the request and the server", func() bool {
		status := w.start("status").exits(0)
		return strings.Contains(status, "wait.js") && strings.Contains(status, "keygrant mcp")
	})
	w.terminal("approve").sees("wait.js").approves().exits(0)
	w.until("the command", func() bool { return w.read("got") == value })
	w.start("status").exits(0, "Real values: K")
	w.start("revoke", "K").exits(0, "node wait.js")
	equal(t, exec.running(), true)
	w.start("revoke", "K", "--stop").exits(0, "stopped", "node wait.js")
	exec.wait()

	server.kill()
	w.until("the dead server to be forgotten", func() bool {
		w.start("status").exits(0)
		names, err := os.ReadDir(w.path(w.profile + `\.keygrant\run`))
		return err == nil && len(names) == 0
	})
}
