//go:build linux

package integration

import (
	"encoding/json"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestARemoteServerThatInitMovedStillWorks(t *testing.T) {
	const file = ".gemini/settings.json"
	w := emptyDesk(t).with("PATH=/usr/bin:/bin")
	far := httptest.NewServer(newFarServer(true))
	t.Cleanup(far.Close)
	before := `{"mcpServers": {
				"far": {"type": "http", "url": "` + far.URL + `", "headers": {"Authorization": "Bearer ` + value + `", "X-Sets": "5$"}},
				"docs": {"type": "http", "url": "https://docs.example/mcp"}}}`
	w.write(file, before)
	lacks(t, w.start("init", "gemini", "--yes", "--no-confine").exits(0, "--url"), value)
	w.nowhereOnDisk(value)
	lacks(t, w.start("doctor").exits(0, "the server docs in", "outside the policy"), "the server far")

	var config struct {
		MCPServers map[string]struct{ Args []string }
	}
	must(t, json.Unmarshal([]byte(w.read(file)), &config))
	wait := w.allowNext("MCP server far to use", "FAR_MCP_TOKEN", far.URL)
	a := w.connect(modern, &mcp.ClientOptions{}, config.MCPServers["far"].Args...)
	wait()
	call := a.call("show", arguments{})
	w.dialog("far.show").allow()
	call.succeeds(":REDACTED] 5$")

	w.allowed("init", "--undo", "--yes").exits(0)
	equal(t, w.read(file), before)
}
