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

// A session is what follows an initialize, in the 2025 era.
type session struct {
	// ctx ends when the session is of no more use.
	ctx context.Context
	end context.CancelCauseFunc

	mu  sync.Mutex
	now sessionState
}

type sessionState struct {
	// id is empty if the server keeps no state, and version until it has answered.
	id, version string
	// endpoint is where messages go under the old HTTP+SSE transport.
	endpoint     string
	capabilities jsonrpc.Object
	// open is set once the server has accepted initialize, and confirmed once it has been told to begin.
	open, confirmed bool
}

// state is empty if s is nil.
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

// alone runs work while no other handshake is being made.
func (c *client) alone(ctx context.Context, work func() error) error {
	select {
	case c.handshaking <- struct{}{}:
		defer func() { <-c.handshaking }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// greet sends the client's initialize, and keeps it for the sessions that follow.
func (c *client) greet(r *request) error {
	c.mu.Lock()
	c.hello = r.message
	c.mu.Unlock()
	return c.alone(r.ctx, func() error { return c.initialize(r) })
}

// initialize makes a new session the current one.
func (c *client) initialize(r *request) error {
	s := &session{}
	s.ctx, s.end = context.WithCancelCause(c.life)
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

// openOldTransport opens the stream of the HTTP+SSE transport of 2024, which carries all that the server says.
func (c *client) openOldTransport(r *request, s *session) error {
	defer context.AfterFunc(r.ctx, func() { s.end(context.Cause(r.ctx)) })()
	body, err := c.get(s.ctx, s, "")
	if err != nil {
		return err
	}
	events := newEventReader(body, &position{}, c.Limit)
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

// confirm sends the client's word that the handshake is over. If there is no session, the next one will hear it.
func (c *client) confirm(r *request) error {
	return c.alone(r.ctx, func() error {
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
	// What the server says before the stream is open is lost, but some send no headers until they have something to say.
	tried := make(chan struct{})
	go c.listen(s, sync.OnceFunc(func() { close(tried) }))
	select {
	case <-tried:
	case <-time.After(c.timing.opening):
	}
	return nil
}

// established returns an open session, which it makes if the last has expired or never began.
// It returns nil if the client has made no handshake.
func (c *client) established(ctx context.Context) (s *session, err error) {
	err = c.alone(ctx, func() error {
		c.mu.Lock()
		hello, setUp := c.hello, slices.Collect(maps.Values(c.setUp))
		c.mu.Unlock()
		if s = c.current(); hello == nil || s.isOpen() {
			return nil
		}
		if err := c.repeat(ctx, hello, c.initialize); err != nil {
			return err
		}
		s = c.current()
		return c.restore(ctx, s, setUp)
	})
	return s, err
}

// restore brings a new session to where the last one was.
func (c *client) restore(ctx context.Context, s *session, setUp []*message) error {
	initialized := compose(map[string]any{"method": initializedMethod})
	if err := c.repeat(ctx, initialized, func(r *request) error { return c.start(r, s) }); err != nil {
		return err
	}
	for _, m := range setUp {
		if err := c.repeat(ctx, m, func(r *request) error { return c.exchange(r, s) }); err != nil {
			c.Warn(m.Method + " was not restored in the new session: " + c.explain(err))
		}
	}
	// It may be another version of the server.
	for _, kind := range jsonrpc.ListKinds {
		if s.state().capabilities.Get(kind) != nil {
			c.announce(kind, nil)
		}
	}
	return nil
}

// inSession sends a message of the 2025 era. If the session has expired, it
// goes again in a new one, unless it is a tool call: those are never sent twice.
func (c *client) inSession(r *request) error {
	for attempt := 1; ; attempt++ {
		s, err := c.established(r.ctx)
		if err != nil {
			return err
		}
		err = c.exchange(r, s)
		if err == nil {
			c.unserved.Delete(r.Method)
			c.remember(r)
		}
		refusal := statusOf(err)
		if !refusal.expired {
			return err
		}
		// Each new session has the client list everything again, which must not lead to another.
		if _, unserved := c.unserved.Load(r.Method); unserved || attempt > 1 {
			c.unserved.Store(r.Method, true)
			refusal.expired = false
			return refusal
		}
		s.end(errors.New("its session has expired"))
		if r.Method == callMethod {
			// With the session renewed, the client's next call is decided on the tools as they are now.
			_, _ = c.established(r.ctx)
			return err
		}
	}
}

// remember keeps a request that a new session must hear too.
func (c *client) remember(r *request) {
	if !r.isAnswered() || r.answer.ErrorCode() != "" {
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

// farewell lets the server forget the session.
func (c *client) farewell() {
	s := c.current()
	if state := s.state(); state.id == "" || state.endpoint != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.life), c.timing.farewell)
	defer cancel()
	out, _ := http.NewRequestWithContext(ctx, http.MethodDelete, "", nil) // nothing in it can be wrong
	if response, err := c.do(out, s); err == nil {
		_ = response.Body.Close()
	}
}
