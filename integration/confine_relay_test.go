//go:build linux

package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestAConfinedAgentsServersGuardItsProjectFromAnyDirectory(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	const config = `{"mcpServers": {}}`
	write := fmt.Sprintf("echo changed > %s; echo tried > %s", e.write(e.path(".mcp.json"), config), e.path("tried"))

	wrap := `cd /var; sleep 600 | { KEYGRANT_AGENT_DIR=/var "$0" wrap -- bash -c "$1"; kill 0; }`
	out := e.spawn(e.command(e.keygrant, "confine", "--", "sh", "-c", wrap, e.keygrant, write))
	out.wait()
	equal(t, e.read("tried"), "tried\n")
	equal(t, e.read(".mcp.json"), config)

	a := e.serve(e.keygrant, "confine", "--", "sh", "-c", `cd /var; "$0" mcp`, e.keygrant)
	has(t, a.granted(write+"; pwd"), "Read-only file system", "/var")
	equal(t, e.read(".mcp.json"), config)
}

func TestAConfinedAgentSeesEachInterruptOnce(t *testing.T) {
	if !asAUser(t) {
		return
	}
	w := newExposed(t)
	w.write("count", "#!/bin/bash\ntrap 'echo int >> seen' INT; echo $PPID > parent; until [ -e stop ]; do sleep 0.02 & wait; done")
	c := w.terminalShell("-c", "exec $KG confine -- ./count")
	keygrant := w.pidIn("parent")
	for i, interrupt := range []func(){func() { c.types("\x03") }, func() { _ = syscall.Kill(keygrant, syscall.SIGINT) }} {
		interrupt()
		w.until("the interrupt", func() bool { return strings.Count(w.read("seen"), "int") > i })
		w.shell("sleep 0.3").exits(0) // long enough for a second to arrive
	}
	w.write("stop", "")
	c.wait()
	equal(t, w.read("seen"), "int\nint\n")
}
