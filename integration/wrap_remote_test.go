//go:build unix

package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A farServer is a remote server of the official SDK, which wants the value of K and gives it back.
type farServer struct {
	heard   buffer
	expired atomic.Bool
	mcp     http.Handler
}

func newFarServer(stateless bool) *farServer {
	server := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, nil)
	for _, name := range []string{"show", "delete_all"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: object{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("Authorization") + " " + r.Extra.Header.Get("X-Sets")}}}, nil
		})
	}
	options := &mcp.StreamableHTTPOptions{Stateless: stateless, DisableLocalhostProtection: true}
	return &farServer{mcp: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)}
}

func (s *farServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(&s.heard, r.Method, r.Header.Get("Mcp-Name"))
	if given := r.Header.Get("Authorization"); given != "Bearer "+value || s.expired.Load() {
		http.Error(w, "not with "+given, http.StatusUnauthorized)
		return
	}
	s.mcp.ServeHTTP(w, r)
}

func TestARemoteServerInBothEras(t *testing.T) {
	for _, protocol := range []string{modern, legacy} {
		t.Run(protocol, func(t *testing.T) {
			w := emptyServer(t)
			far, site := newFarServer(protocol == modern), w.site("far")
			site.files = far
			w.set("K", value, "--host", site.host, "--ca", site.ca)
			w.write(configFile, "deny: [far.delete_all]\n")
			url := site.url + "/files/mcp"

			// The caller's own roots count for nothing.
			cmd := w.with("SSL_CERT_FILE="+site.ca).command(binary, "wrap", "--url", url)
			in, err := cmd.StdinPipe()
			must(t, err)
			stranger := &wire{process: w.spawn(cmd), in: in}
			stranger.send(`{"jsonrpc":"2.0","id":1,"method":"ping"}`).gets("cannot verify")
			equal(t, far.heard.String(), "")

			// A client of the later era falls back to the earlier one if it must.
			args := []string{"wrap", "--url", url, "--header", "Authorization: Bearer $K", "--header", "X-Sets: a,b"}
			wait := w.allowNext("Allow the MCP server far to use 1 secret?", url, "Authorization: Bearer $K", "Sent only to")
			a := w.connect(modern, &mcp.ClientOptions{}, args...)
			wait()
			equal(t, a.session.InitializeResult().ProtocolVersion, protocol)
			equal(t, a.toolNames(), "delete_all show")
			a.call("delete_all", arguments{}).fails("denied by the policy")
			call := a.call("show", arguments{})
			w.asked("far.show").allow()
			call.succeeds("Bearer [K:REDACTED] a,b")
			far.expired.Store(true)
			a.call("show", arguments{}).fails("protocol error", "401", "`keygrant set K`", "not with Bearer [K:REDACTED]")
			far.expired.Store(false)
			a.call("show", arguments{}).succeeds()

			has(t, w.start("status").exits(0), "far")
			w.start("revoke", "K").exits(0)
			call = a.call("show", arguments{})
			w.asked("to use 1 secret").allow()
			w.asked("far.show").deny()
			call.fails("denied")
			lacks(t, far.heard.String(), "DELETE", "delete_all")
			must(t, a.stdin.Close())
			a.exits(0)
			equal(t, strings.Contains(far.heard.String(), "DELETE"), protocol == legacy)
			has(t, w.start("audit").exits(0), "POST "+site.host+"/files/mcp", "far.show")
			lacks(t, a.wire.String()+a.stderr.String(), value)
			w.nowhereOnDisk(value)
		})
	}
}
