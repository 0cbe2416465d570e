package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"keygrant/mcpserver/jsonrpc"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A session is the state that initialize creates, in protocols before 2026-07-28.
type session struct {
	// ctx ends when the session can no longer be used.
	ctx context.Context
	end context.CancelCauseFunc

	mu  sync.Mutex
	now sessionState
}

type sessionState struct {
	// id is empty if the server keeps no state. version is empty until the server has answered.
	id, version string
	// endpoint is where messages go under the old HTTP+SSE transport.
	endpoint     string
	capabilities jsonrpc.Object
	// open is set once the server has accepted initialize, and confirmed once it has been sent initialized.
	open, confirmed bool
}

// state returns a copy of the session's state. It is empty if s is nil.
func (s *session) state() sessionState {
	if s == nil {
		return sessionState{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *session) update(change func(*sessionState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.now)
}

func (s *session) isOpen() bool { return s.state().open && s.ctx.Err() == nil }

// current returns the latest session, or nil.
func (c *client) current() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// withHandshakeLock runs work while no other handshake is in progress.
func (c *client) withHandshakeLock(ctx context.Context, work func() error) error {
	select {
	case c.handshakeLock <- struct{}{}:
		defer func() { <-c.handshakeLock }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// handleInitialize sends the client's initialize, and keeps it for later sessions.
func (c *client) handleInitialize(r *request) error {
	c.mu.Lock()
	c.initializeRequest = r.message
	c.mu.Unlock()
	return c.withHandshakeLock(r.ctx, func() error { return c.initialize(r) })
}

// initialize starts a new session with r, and makes it the current one.
func (c *client) initialize(r *request) error {
	s := &session{}
	s.ctx, s.end = context.WithCancelCause(c.lifetime)
	c.mu.Lock()
	if c.session != nil {
		c.session.end(errors.New("its session was replaced"))
	}
	c.session = s
	c.mu.Unlock()

	err := c.exchange(r, s)
	if isOlderServer(err) {
		if oldErr := c.openOldTransport(r, s); oldErr == nil {
			err = c.exchange(r, s)
		} else if isDenied(oldErr) {
			err = oldErr
		}
	}
	if err == nil && !r.isAnswered() {
		err = errNoAnswer
	}
	if err != nil {
		s.end(err)
		return err
	}
	result := r.answer.Fields.Object("result")
	if result == nil {
		return fmt.Errorf("it refused the handshake, saying %s", c.quote(r.answer.Fields.Object("error").Text("message")))
	}
	s.update(func(state *sessionState) {
		state.open, state.version, state.capabilities = true, result.Text("protocolVersion"), result.Object("capabilities")
	})
	return nil
}

// openOldTransport opens the stream of the 2024 HTTP+SSE transport, which carries every message from the server.
func (c *client) openOldTransport(r *request, s *session) error {
	defer context.AfterFunc(r.ctx, func() { s.end(context.Cause(r.ctx)) })()
	body, err := c.get(s.ctx, s, "")
	if err != nil {
		return err
	}
	events := newEventReader(body, &streamPosition{}, c.Limit)
	kind, endpoint, err := events.next()
	if err != nil || kind != "endpoint" {
		_ = body.Close()
		return errNoAnswer
	}
	s.update(func(state *sessionState) { state.endpoint = string(endpoint) })
	go func() {
		defer body.Close()
		s.end(fmt.Errorf("its stream ended: %w", c.relay(events, nil)))
	}()
	return nil
}

// handleInitialized sends the client's initialized notification. If no session is open, restore sends one later.
func (c *client) handleInitialized(r *request) error {
	return c.withHandshakeLock(r.ctx, func() error {
		if s := c.current(); s.isOpen() && !s.state().confirmed {
			return c.start(r, s)
		}
		return nil
	})
}

// start sends initialized, and opens the server's own stream.
func (c *client) start(r *request, s *session) error {
	if err := c.exchange(r, s); err != nil {
		s.end(err)
		return err
	}
	s.update(func(state *sessionState) { state.confirmed = true })
	if s.state().endpoint != "" {
		return nil
	}
	// Messages sent before the stream opens are lost, so wait for it.
	// The wait is limited, because some servers send no headers until they have a message.
	tried := make(chan struct{})
	go c.listen(s, sync.OnceFunc(func() { close(tried) }))
	select {
	case <-tried:
	case <-time.After(c.timing.openStream):
	}
	return nil
}

// ensureSession returns an open session, and starts a new one if needed. It returns nil if the client has not sent initialize.
func (c *client) ensureSession(ctx context.Context) (s *session, err error) {
	err = c.withHandshakeLock(ctx, func() error {
		c.mu.Lock()
		initializeRequest, setUp := c.initializeRequest, slices.Collect(maps.Values(c.setUp))
		c.mu.Unlock()
		if s = c.current(); initializeRequest == nil || s.isOpen() {
			return nil
		}
		if err := c.replay(ctx, initializeRequest, c.initialize); err != nil {
			return err
		}
		s = c.current()
		return c.restore(ctx, s, setUp)
	})
	return s, err
}

// restore replays the client's set-up in a new session.
func (c *client) restore(ctx context.Context, s *session, setUp []*message) error {
	initialized := newMessage(map[string]any{"method": initializedMethod})
	if err := c.replay(ctx, initialized, func(r *request) error { return c.start(r, s) }); err != nil {
		return err
	}
	for _, m := range setUp {
		if err := c.replay(ctx, m, func(r *request) error { return c.exchange(r, s) }); err != nil {
			c.Warn(m.Method + " was not restored in the new session: " + c.explain(err))
		}
	}
	// The server may have been upgraded.
	for _, kind := range jsonrpc.ListKinds {
		if s.state().capabilities.Get(kind) != nil {
			c.notifyListChanged(kind, nil)
		}
	}
	return nil
}

// sendInSession sends a message under a protocol before 2026-07-28.
// If the session has expired, it sends the message again in a new session, unless it is a tool call: those are never sent twice.
func (c *client) sendInSession(r *request) error {
	for attempt := 1; ; attempt++ {
		s, err := c.ensureSession(r.ctx)
		if err != nil {
			return err
		}
		err = c.exchange(r, s)
		if err == nil {
			c.unsupported.Delete(r.Method)
		}
		refusal := statusOf(err)
		if !refusal.expired {
			return err
		}
		// Each new session makes the client list everything again. If a list then looked expired too, this would loop.
		if _, unsupported := c.unsupported.Load(r.Method); unsupported || attempt > 1 {
			c.unsupported.Store(r.Method, true)
			refusal.expired = false
			return refusal
		}
		s.end(errors.New("its session has expired"))
		if r.Method == callMethod {
			// Renew the session now, so that the client's next call is decided on the current tools.
			_, _ = c.ensureSession(r.ctx)
			return err
		}
	}
}

// remember records a successful request that must be replayed in a new session.
// Call it before the client gets the answer, as the client's next request may start that session.
func (c *client) remember(r *request) {
	if r.internal || versionOf(r.message) != "" || r.answer.ErrorCode() != "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r.Method {
	case "logging/setLevel":
		c.setUp["level"] = r.message
	case "resources/subscribe":
		c.setUp["resource "+r.Params.Text("uri")] = r.message
	case "resources/unsubscribe":
		delete(c.setUp, "resource "+r.Params.Text("uri"))
	}
}

// closeSession asks the server to delete the session.
func (c *client) closeSession() {
	s := c.current()
	if state := s.state(); state.id == "" || state.endpoint != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.lifetime), c.timing.closeSession)
	defer cancel()
	out, _ := http.NewRequestWithContext(ctx, http.MethodDelete, "", nil) // these arguments cannot fail
	if response, err := c.do(out, s); err == nil {
		_ = response.Body.Close()
	}
}
