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

// A greeting is what a client says of itself.
type greeting struct {
	name       string
	opensLinks bool
}

func greet(info, capabilities jsonrpc.Object) greeting {
	return greeting{name: fmt.Sprintf("%.100s", info.Text("name")), opensLinks: capabilities.Object("elicitation").Get("url") != nil}
}

// of returns the greeting for m. The earlier era has one in initialize, and the later one in each request.
func (g greeting) of(m *message) greeting {
	if m.Version() == "" {
		return g
	}
	return greet(m.Meta.Object(jsonrpc.MetaPrefix+"clientInfo"), m.Meta.Object(jsonrpc.MetaPrefix+"clientCapabilities"))
}

// caller returns what the broker needs to ask on behalf of m. It tells the client where m is, until quiet is called.
func (p *proxy) caller(m *message, client greeting) (caller broker.Caller, quiet func()) {
	caller.Client = client.name
	caller.Warning = warn
	if m.Method == callMethod && client.opensLinks {
		caller.OpenURL = elicit.Opener(func(link *elicit.Link) { p.carry(m, link) })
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
