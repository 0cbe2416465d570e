package wrap

import (
	"fmt"
	"os"
	"sync"
	"time"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/mcpserver/elicit"
	"keygrant/mcpserver/jsonrpc"
)

// A clientInfo is the name and capabilities that a client reports.
type clientInfo struct {
	name       string
	opensLinks bool
}

func parseClientInfo(info, capabilities jsonrpc.Object) clientInfo {
	return clientInfo{name: fmt.Sprintf("%.100s", info.Text("name")), opensLinks: capabilities.Object("elicitation").Get("url") != nil}
}

// forRequest returns the client info for m. Protocol 2026-07-28 sends it in each request, and earlier ones only in initialize.
func (c clientInfo) forRequest(m *message) clientInfo {
	if m.Version() == "" {
		return c
	}
	return parseClientInfo(m.Meta.Object(jsonrpc.MetaPrefix+"clientInfo"), m.Meta.Object(jsonrpc.MetaPrefix+"clientCapabilities"))
}

// caller returns the broker.Caller for m. It sends progress notifications to the client until stopProgress is called.
func (p *proxy) caller(m *message, client clientInfo) (caller broker.Caller, stopProgress func()) {
	caller.Client = client.name
	caller.Warning = warn
	if m.Method == callMethod && client.opensLinks {
		caller.OpenURL = elicit.Opener(func(link *elicit.Link) { p.offerLink(m, link) })
	}
	token := m.Meta.Get("progressToken")
	if token == nil {
		return caller, func() {}
	}

	var mu sync.Mutex
	var timer *time.Timer
	steps, over := 0, false
	caller.Progress = func(text string) {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
		}
		if over || text == broker.Running {
			return
		}
		// Tiny steps leave room for the server's own progress, which must be higher.
		steps++
		p.client.Notify("notifications/progress", map[string]any{"progressToken": token, "progress": float64(steps) / 1e6, "message": text})
		timer = time.AfterFunc(5*time.Second, func() { caller.Progress(text) })
	}
	return caller, func() {
		mu.Lock()
		defer mu.Unlock()
		over = true
	}
}

func warn(text string) { fmt.Fprintln(os.Stderr, "keygrant:", approval.Line(text)) }
