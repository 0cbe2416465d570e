package wrap

import (
	"encoding/json"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// An outbox sends messages to the server without waiting for it, so that a busy server
// never keeps the proxy from reading a cancellation. It blocks only past maxHeldBytes.
type outbox struct {
	to io.WriteCloser
	// pastHandshake is set before the server gets the first message that the agent could have influenced.
	pastHandshake atomic.Bool

	mu      sync.Mutex
	drained sync.Cond
	// backlog holds the messages that the server has not read. A goroutine runs flush while it is not empty.
	backlog [][]byte
	size    int
}

// Send queues a message. It returns no error: if the server has gone, its exit reports that.
func (o *outbox) Send(message []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size > maxHeldBytes {
		o.drained.Wait()
	}
	if len(o.backlog) == 0 {
		go o.flush()
	}
	o.backlog = append(o.backlog, message)
	o.size += len(message)
}

func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > 0 {
		next := o.backlog[0]
		o.mu.Unlock()
		if o.isStarting() {
			var m struct{ Method string }
			_ = json.Unmarshal(next, &m) // a malformed message is not part of the handshake
			o.pastHandshake.Store(!slices.Contains([]string{"initialize", "notifications/initialized", discoverMethod}, m.Method))
		}
		_, _ = o.to.Write(append(next, '\n'))
		o.mu.Lock()
		o.backlog[0] = nil
		o.backlog = o.backlog[1:]
		o.size -= len(next)
		o.drained.Broadcast()
	}
}

func (o *outbox) isStarting() bool { return !o.pastHandshake.Load() }

// close waits until the server has read every message, and then closes its input.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.backlog) > 0 {
		o.drained.Wait()
	}
	_ = o.to.Close()
}
