package remote

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"keygrant/mcpserver/jsonrpc"
)

const maxPending = 1000

// A request tracks one message to the server, and its answer if it needs one.
type request struct {
	*message
	ctx context.Context
	end context.CancelCauseFunc
	// internal is set if the answer is for keygrant, and not for the client.
	internal bool
	// idleTimer ends the request when the server has sent nothing for idleTimeout.
	idleTimer   *time.Timer
	idleTimeout time.Duration
	// sent is set once the server may have received it.
	sent atomic.Bool

	// answered is closed once answer is set.
	answered chan struct{}
	answer   *message
	// acknowledged is set once the server has acknowledged a subscription.
	acknowledged atomic.Bool
}

func (c *client) begin(ctx context.Context, m *message, internal bool) (*request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.IsRequest() && (c.pending[m.Key()] != nil || len(c.pending) >= maxPending) {
		return nil, errors.New("too many requests are waiting for the server, or this id is already in use")
	}
	r := &request{message: m, internal: internal, idleTimeout: c.timing.long, answered: make(chan struct{})}
	if isQuick(m) {
		r.idleTimeout = c.timing.short
	}
	r.ctx, r.end = context.WithCancelCause(ctx)
	r.idleTimer = time.AfterFunc(r.idleTimeout, func() { r.end(fmt.Errorf("it sent nothing for %v", r.idleTimeout)) })
	if m.IsRequest() {
		c.pending[m.Key()] = r
	}
	if version := versionOf(m); version != "" {
		c.version = version
	}
	return r, nil
}

// takePending removes and returns the pending request with this key, or nil. The caller must answer it.
func (c *client) takePending(key string) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.pending[key]
	delete(c.pending, key)
	return r
}

// stopWaiting stops waiting for r, and reports whether r was still pending.
func (c *client) stopWaiting(r *request) bool {
	r.idleTimer.Stop()
	if r.isAnswered() {
		// Give its stream a moment to end, so that the connection can be reused.
		time.AfterFunc(time.Second, func() { r.end(nil) })
		return false
	}
	r.end(nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending[r.Key()] != r {
		return false
	}
	delete(c.pending, r.Key())
	return true
}

func (r *request) isAnswered() bool {
	select {
	case <-r.answered:
		return true
	default:
		return false
	}
}

// cause returns the reason that r was ended, if there is one, in place of the error that this caused.
func (r *request) cause(err error) error {
	if cause := context.Cause(r.ctx); cause != nil && err != nil {
		return cause
	}
	return err
}

// finish ends a request from the client, and sends an error response if the server has not answered it.
func (c *client) finish(r *request, err error) {
	err = r.cause(err)
	unanswered := c.stopWaiting(r)
	switch {
	case err == nil, c.lifetime.Err() != nil:
	case unanswered:
		c.out.Send(c.failure(r, err))
	case r.Method == "":
		c.Warn("an answer did not reach the server: " + c.explain(err))
	}
}

// cancel stops waiting for a request, and reports whether the cancellation must be sent to the server.
// Under protocol 2026-07-28, closing the request's stream is enough.
func (c *client) cancel(cancellation *message) bool {
	r := c.takePending(jsonrpc.Key(cancellation.Params.Get("requestId")))
	if r == nil {
		return false
	}
	r.end(nil)
	return versionOf(r.message) == ""
}

// replay sends a copy of a client's message with a new ID, using send. The client does not get the answer.
func (c *client) replay(ctx context.Context, m *message, send func(*request) error) error {
	members := map[string]any{"method": m.Method}
	if params := m.Fields.Get("params"); params != nil {
		members["params"] = params
	}
	if m.ID != nil {
		members["id"] = "keygrant-" + rand.Text()
	}
	r, err := c.begin(ctx, newMessage(members), true)
	if err != nil {
		return err
	}
	defer c.stopWaiting(r)
	return r.cause(send(r))
}

// receive handles messages from the server. from is the request whose reply held them, or nil for the session's own stream.
func (c *client) receive(text []byte, from *request) error {
	messages, err := parseMessages(text)
	for _, m := range messages {
		switch {
		case m.Method == acknowledgedMethod && from != nil && from.acknowledged.Swap(true):
			c.resubscribed(m)
		case m.Method != "":
			c.out.Send(m.Raw)
		case from != nil && from.IsRequest() && isErrorWithoutID(m):
			c.deliverAnswer(newMessage(map[string]any{"id": from.ID, "error": m.Fields.Get("error")}))
		default:
			c.deliverAnswer(m)
		}
	}
	return err
}

// deliverAnswer passes an answer to its request. It drops one that nothing waits for, as when a resumed stream repeats it.
func (c *client) deliverAnswer(answer *message) {
	r := c.takePending(answer.Key())
	if r == nil {
		return
	}
	r.answer = answer
	defer close(r.answered)
	c.remember(r)
	switch {
	case r.internal:
	case r.Method == "tools/list" && versionOf(r.message) != "":
		c.out.Send(c.recordMirroredTools(answer))
	default:
		c.out.Send(answer.Raw)
	}
}

// notifyListChanged tells the client that a list may have changed.
func (c *client) notifyListChanged(kind string, meta json.RawMessage) {
	params := map[string]any{}
	if meta != nil {
		params["_meta"] = meta
	}
	c.out.Notify("notifications/"+kind+"/list_changed", params)
}
