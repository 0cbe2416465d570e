package remote

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type object = map[string]any

// An sdkServer is a server of the official SDK. Its tool "wait" tells when it begins and when it is cancelled.
type sdkServer struct {
	*mcp.Server
	waiting chan string
}

func newSDKServer(t *testing.T) sdkServer {
	s := sdkServer{waiting: make(chan string, 2), Server: mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})}
	s.add("echo", func(_ context.Context, r *mcp.CallToolRequest) string { return "echo " + string(r.Params.Arguments) })
	s.add("ping", func(ctx context.Context, r *mcp.CallToolRequest) string {
		return fmt.Sprint("pinged ", r.Session.Ping(ctx, nil))
	})
	s.add("wait", func(ctx context.Context, _ *mcp.CallToolRequest) string {
		s.waiting <- "begun"
		select {
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		s.waiting <- "cancelled"
		return ""
	})
	s.add("hang_up", func(_ context.Context, r *mcp.CallToolRequest) string {
		r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{})
		return "resumed"
	})
	return s
}

func (s sdkServer) add(name string, run func(context.Context, *mcp.CallToolRequest) string) {
	schema := object{"type": "object", "properties": object{
		"region": object{"type": "string", "x-mcp-header": "Region"},
		"more":   object{"type": "object", "properties": object{"n": object{"type": "integer", "x-mcp-header": "N"}}},
	}}
	s.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r)}}}, nil
	})
}

func (s sdkServer) get(*http.Request) *mcp.Server { return s.Server }

func cancel(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// answersPing checks that the server's own request reaches the client, and the answer the server.
func (r *rig) answersPing(id int) {
	r.Helper()
	asked, _ := parseMessages([]byte(r.send(call(id, "ping")).gets(`"method":"ping"`)))
	r.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{}}`, asked[0].ID)).gets("pinged", "nil")
}

func TestASessionOf2025(t *testing.T) {
	for name, options := range map[string]*mcp.StreamableHTTPOptions{"streams": {EventStore: mcp.NewMemoryEventStore(nil)}, "JSON": {JSONResponse: true}} {
		t.Run(name, func(t *testing.T) {
			s := newSDKServer(t)
			r := newRig(t, mcp.NewStreamableHTTPHandler(s.get, options))
			r.send(initializeRequest, ready, call(1, "echo")).gets(`"id":0`) // nothing overtakes the handshake
			r.gets(`"id":1`, "echo")
			r.answersPing(2)
			s.add("new", nil)
			r.gets("notifications/tools/list_changed")

			r.send(call(3, "wait"))
			await(t, s.waiting)
			r.send(call(3, "echo")).gets("already in use")
			r.send(cancel(3), cancel(1))
			await(t, s.waiting)
			r.sent(1, cancelMethod)
			if !options.JSONResponse {
				r.send(call(4, "hang_up")).gets(`"id":4`, "resumed")
				r.sent(1, "hang_up")
			}

			_ = r.send(call(5, "echo")).in.Close()
			r.gets(`"id":5`, "echo")
			await(t, r.ended)
			r.sent(1, "DELETE", "version=2025-11-25")
			r.sent(1, "session= ")
		})
	}
}

func TestAnExpiredSessionIsRenewedAndNoCallGoesTwice(t *testing.T) {
	s := newSDKServer(t)
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart := func() { handler.Store(mcp.NewStreamableHTTPHandler(s.get, nil)) }
	restart()
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.Load().ServeHTTP(w, r) })).greet()
	r.send(ask(1, "resources/subscribe", `"uri":"test://a"`)).gets(`"result"`)
	renewed := func() {
		t.Helper()
		r.gets("tools/list_changed")
	}

	restart()
	r.send(ask(2, "tools/list"))
	renewed()
	r.gets(`"id":2`, "echo")

	restart()
	r.send(call(3, "echo"))
	renewed()
	r.gets(`"id":3`, "the session had ended")
	r.sent(1, callMethod)
	r.send(call(4, "echo")).gets(`"id":4`, "echo")

	// The server's own stream shows it first.
	for session := range s.Sessions() {
		_ = session.Close()
	}
	renewed()
	r.send(call(5, "echo")).gets(`"id":5`, "echo")
	r.sent(4, "test://a")
	r.sent(4, `"method":"initialize"`, `"sampling"`)
}

func TestTheEraOf2026(t *testing.T) {
	s := newSDKServer(t)
	r := newRig(t, mcp.NewStreamableHTTPHandler(s.get, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}))
	r.send(ask(1, discoverMethod, meta)).gets("supportedVersions")
	r.send(ask(2, "tools/list", strings.Replace(meta, "2026", "2099", 1))).gets(`"id":2`, unsupportedVersion, "2026-07-28")
	r.send(ask(3, "no/such", meta)).gets(`"id":3`, "-32601")

	const arguments = `"arguments":{"region":" süd\n","more":{"n":42.0}}`
	r.send(call(4, "echo", meta, arguments)).gets("tools/list_changed") // it has not seen the schema
	r.gets(headerMismatch)
	r.send(ask(5, "tools/list", meta)).gets("x-mcp-header")
	r.send(call(6, "echo", meta, arguments)).gets("echo", "süd")

	r.send(call(7, "wait", meta))
	await(t, s.waiting)
	r.send(cancel(7))
	await(t, s.waiting)

	r.send(ask(8, listenMethod, meta, `"notifications":{"toolsListChanged":true}`)).gets(acknowledgedMethod)
	s.add("new", nil)
	r.gets("tools/list_changed")
	r.cutStreams()
	r.gets("tools/list_changed", `subscriptionId":8`)

	_ = r.in.Close()
	await(t, r.ended)
	for _, never := range []string{cancelMethod, "GET", "DELETE", "version= "} {
		r.sent(0, never)
	}
}

func TestTheOldTransport(t *testing.T) {
	s := newSDKServer(t)
	r := newRig(t, mcp.NewSSEHandler(s.get, nil))
	r.send(ask(1, discoverMethod, meta)).gets(`"id":1`, "-32601")
	r.greet().send(call(2, "echo")).gets(`"id":2`, "echo")
	r.answersPing(3)

	r.send(call(4, "wait"))
	await(t, s.waiting)
	r.cutStreams()
	r.gets(`"id":4`, "may have run")
	r.send(ask(5, "ping")).gets("tools/list_changed")
	r.gets(`"id":5`, `"result"`)
	r.sent(1, "wait")
}
