package wrap

import (
	"context"
	"crypto/rand"
	"strings"

	"keygrant/mcpserver/jsonrpc"
)

// ownPrefix begins the IDs of this process's requests, and not those of a wrap in front of it.
var ownPrefix = "keygrant-" + rand.Text()[:8]

// ask sends a request of the proxy's own to either side, and waits for the answer.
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

// deliver hands an answer to ask, and reports whether it was for one, even one that has given up.
func (p *proxy) deliver(m *message) bool {
	key := m.Key()
	if answer, waits := p.awaited.LoadAndDelete(key); waits {
		answer.(chan *message) <- m
	}
	return strings.HasPrefix(key, `"`+ownPrefix)
}
