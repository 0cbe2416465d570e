package wrap

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"keygrant/mcpserver"
	"keygrant/mcpserver/jsonrpc"
)

const (
	// maxHeld bounds the messages that wait for the server to start or for a person.
	maxHeld      = 1000
	maxHeldBytes = 4 * maxMessage
)

func (s *session) fromClient(m *message) {
	if m.Method == "initialize" {
		s.clientInfo = parseClientInfo(m.Params.Object("clientInfo"), m.Params.Object("capabilities"))
	}
	for _, part := range m.batch {
		s.cancelHeld(part)
	}
	s.Broker.PollRevocations()
	srv := s.server()
	switch {
	case m.Method == "" && s.deliver(m), s.cancelHeld(m), s.resume(m):
	case m.Method == "":
		// This answers a request of the server's. It skips the queue, which may be waiting for it.
		if srv != nil {
			srv.Send(m.Raw)
		}
	case srv == nil && len(s.Secrets) > 0 && s.answerWithoutServer(m):
	default:
		s.hold(m)
	}
}

// hold queues a message, which can be cancelled until it is released.
func (s *session) hold(m *message) {
	full := max(len(s.held), len(s.queue)) >= maxHeld || s.heldBytes+len(m.Raw) > maxHeldBytes
	if full || m.ID != nil && s.held[m.Key()] != nil {
		if m.ID != nil {
			s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InvalidRequest,
				"keygrant: too many requests are waiting, or this id is already in use"))
		}
		return
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	s.queue = append(s.queue, m)
	s.heldBytes += len(m.Raw)
	if m.ID != nil {
		s.held[m.Key()] = m
	}
	if err := s.checkMarkers(m); err != nil {
		s.Broker.Refuse(s.toolCall(m), err)
		s.fail(m, err)
	}
}

// backlog returns a channel to wait on before reading more, if the client sends calls faster than they are decided.
// Otherwise it returns nil.
func (s *session) backlog() <-chan struct{} {
	if len(s.queue) < maxHeld/10 {
		return nil
	}
	return s.queue[0].decided
}

// release stops holding m, and reports whether it was held.
func (s *session) release(m *message) bool {
	if m.ctx.Err() != nil {
		return false
	}
	m.cancel()
	s.dequeue(m)
	s.heldBytes -= len(m.Raw)
	if m.pause != nil {
		delete(s.paused, m.pause.state)
	} else if m.ID != nil {
		delete(s.held, m.Key())
	}
	return true
}

func (s *session) dequeue(m *message) {
	s.queue = slices.DeleteFunc(s.queue, func(other *message) bool { return other == m })
}

// cancelHeld handles a cancellation, and reports whether it withdrew a request that the server has not seen.
func (s *session) cancelHeld(cancellation *message) bool {
	if cancellation.Method != "notifications/cancelled" {
		return false
	}
	key := jsonrpc.Key(cancellation.Params.Get("requestId"))
	s.setUp = slices.DeleteFunc(s.setUp, func(m *message) bool { return m.Method == listenMethod && m.Key() == key })
	delete(s.inFlight, key)
	m := s.held[key]
	if m != nil {
		s.release(m)
		s.withdrawIfUnwanted()
	}
	return m != nil
}

// advance handles the queued messages in order, until the first one has to wait.
func (s *session) advance() {
	for len(s.queue) > 0 && s.end == nil {
		m := s.queue[0]
		if m.busy || m.pause != nil {
			return
		}
		s.step(m)
		if len(s.queue) > 0 && s.queue[0] == m {
			return
		}
	}
}

// step handles the first message of the queue, or starts the next thing that it needs.
func (s *session) step(m *message) {
	srv, isCall := s.server(), m.Method == callMethod
	switch {
	case m.ctx.Err() != nil:
	case srv == nil && isCall && !m.prechecked:
		m.busy, m.prechecked = true, true
		go s.precheck(m, s.toolCall(m))
	case s.launch == nil && m.atStartup() && time.Since(s.refusedAt) < startupTimeout:
		s.fail(m, s.refusal) // it belongs to a start-up that was just refused
	case s.launch == nil:
		s.beginLaunch(m)
	case srv == nil && m.atStartup() && time.Since(s.launch.began) >= startupTimeout:
		s.answerWhileWaiting(m)
	case !s.launch.ready:
	case !isCall:
		s.forward(m)
	case m.Params.Text("name") == startTool:
		s.answer(m, "The server has started. List its tools again.", false)
	case s.stale:
		m.busy = true
		go s.refreshTools(m, srv)
	default:
		s.decide(m)
	}
}

// finishStep ends background work on m. It fails m if err is set, and otherwise lets the queue continue.
func (s *session) finishStep(m *message, err error) {
	m.busy = false
	if err != nil {
		s.fail(m, err)
	}
}

func (s *session) forward(m *message) {
	if m.pause != nil {
		m.pause.onResume = func() { s.forward(m) }
		return
	}
	s.Broker.PollRevocations()
	if srv := s.server(); s.release(m) {
		s.remember(m)
		s.send(srv, m)
	}
}

func (s *session) send(srv *server, m *message) {
	for _, part := range append([]*message{m}, m.batch...) {
		if part.IsRequest() {
			s.inFlight[part.Key()] = part
		}
	}
	raw := m.Raw
	if m.ID != nil && !bytes.Equal(m.ID, m.Fields.Get("id")) {
		raw = m.Fields.Replace(raw, "id", m.ID)
	}
	srv.Send(raw)
}

// fail answers a request that will not reach the server.
func (s *session) fail(m *message, err error) { s.answer(m, mcpserver.Explain(err), true) }

func (s *session) answer(m *message, text string, failed bool) {
	switch {
	case m.pause != nil:
		s.dequeue(m)
		m.pause.onResume = func() { s.answer(m, text, failed) }
	case !s.release(m) || m.ID == nil:
	case m.Method == callMethod:
		s.client.Send(m.result(map[string]any{"isError": failed, "content": []any{map[string]any{"type": "text", "text": text}}}))
	default:
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InternalError, "%s", text))
	}
}

// failAll fails every waiting request, after the server has ended.
func (s *session) failAll(what string) {
	for _, m := range s.inFlight {
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InternalError,
			"keygrant: %s before it answered. It had the request, which may have run", what))
	}
	for _, m := range s.held {
		s.client.Send(jsonrpc.Failure(m.ID, jsonrpc.InternalError, "keygrant: %s before it answered", what))
	}
	clear(s.inFlight)
	for _, m := range slices.Concat(s.queue, slices.Collect(maps.Values(s.held)), slices.Collect(maps.Values(s.paused))) {
		s.release(m)
	}
}
