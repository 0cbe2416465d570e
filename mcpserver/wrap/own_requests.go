package wrap

import (
	"context"
	"crypto/rand"
	"strings"

	"keygrant/mcpserver/jsonrpc"
)

// ownPrefix begins the ID of each request that this process makes. It is random, as one wrap may run in front of another.
var ownPrefix = "keygrant-" + rand.Text()[:8]

// ask sends one of the proxy's own requests to the client or the server, and waits for the answer.
func (p *proxy) ask(ctx context.Context, send func([]byte), method string, params any) (*message, error) {
	id, answer := ownPrefix+rand.Text(), make(chan *message, 1)
	p.awaited.Store(`"`+id+`"`, answer)
	defer p.awaited.Delete(`"` + id + `"`)
	send(jsonrpc.Encode(map[string]any{"id": id, "method": method, "params": params}))
	select {
	case m := <-answer:
		return m, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// deliver passes a response to the ask that waits for it.
// It reports whether m answers one of the proxy's own requests, even one that has timed out.
func (p *proxy) deliver(m *message) bool {
	key := m.Key()
	if answer, waits := p.awaited.LoadAndDelete(key); waits {
		answer.(chan *message) <- m
	}
	return strings.HasPrefix(key, `"`+ownPrefix)
}
