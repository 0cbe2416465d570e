//go:build unix

package integration

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func wrappedSDK(name string) []string {
	return append([]string{"wrap", "K", "--server", name, "--"}, role("sdk")...)
}

// untilRecorded waits until the record of a server has each text.
func (w *world) untilRecorded(server string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		w.until(text+" in the record", func() bool {
			files, _ := filepath.Glob(w.home + "/inventory/" + server + ".*.json")
			return len(files) == 1 && strings.Contains(w.read(files[0]), text)
		})
	}
}

// seenSlowly has a server seen as it is when the first approval is slow: the client
// asks to discover it, gives up on that, and lists only its tools, in the earlier era.
func (w *world) seenSlowly(server string) {
	w.t.Helper()
	cmd := w.command(binary, wrappedSDK(server)...)
	in, err := cmd.StdinPipe()
	must(w.t, err)
	c := &wire{process: w.spawn(cmd), in: in}
	c.send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`)
	w.asked("Real values: K").allow()
	c.gets(`"id":1`)
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).send(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`).gets(`"show"`)
	w.untilRecorded(server, "prompts/list", "resources/list", "resources/templates/list")
	c.send(`{"jsonrpc":"2.0","id":3,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	c.gets("supportedVersions")
	c.kill()
	w.shell("rm started").exits(0)
}

func TestAServerThatHasNotStartedLooksRightToACurrentClient(t *testing.T) {
	w := server(t)
	w.write("extras", "old")
	w.seenSlowly("sdk")
	w.write("extras", "new")

	var changes buffer
	a := w.connect(modern, &mcp.ClientOptions{
		ToolListChangedHandler:   func(context.Context, *mcp.ToolListChangedRequest) { _, _ = changes.Write([]byte("tools ")) },
		PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) { _, _ = changes.Write([]byte("prompts ")) },
	}, wrappedSDK("sdk")...)
	equal(t, a.session.InitializeResult().ProtocolVersion, modern)
	w.until("the acknowledgement", func() bool {
		return strings.Contains(a.wire.String(), `"notifications":{"promptsListChanged":true,"toolsListChanged":true}`)
	})
	equal(t, a.toolNames(), "delete_all old show")
	resources, err := a.session.ListResources(t.Context(), nil)
	must(t, err)
	templates, err := a.session.ListResourceTemplates(t.Context(), nil)
	must(t, err)
	equal(t, resources.Resources[0].Name+templates.ResourceTemplates[0].Name, "oldold")
	for _, hint := range []string{`"ttlMs":0`, `"cacheScope":"private"`, `"resultType":"complete"`} {
		equal(t, strings.Count(a.wire.String(), hint), 4)
	}
	w.absent("started")

	// The correction is keygrant's. The news of a prompt is the server's, on the subscription that it was handed.
	call := a.call("show", nil)
	w.asked("Real values: K").allow()
	call.succeeds()
	w.until("the correction", func() bool { return strings.Contains(changes.String(), "tools") })
	equal(t, a.toolNames(), "delete_all new show")
	w.until("the server's own news", func() bool {
		a.call("new", nil).succeeds("grew")
		return strings.Contains(changes.String(), "prompts")
	})
	equal(t, strings.Count(a.wire.String(), "subscriptions/acknowledged"), 1)
	for line := range strings.Lines(a.wire.String()) {
		if strings.Contains(line, "list_changed") {
			has(t, line, "subscriptionId")
			lacks(t, line, "resources") // which it did not ask to hear of
		}
	}
}
