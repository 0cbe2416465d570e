//go:build linux

package integration

import (
	"fmt"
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
