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

// A request is a message on its way to the server, and the wait for its answer if it has one.
type request struct {
	*message
	ctx context.Context
	end context.CancelCauseFunc
	// own is set if the answer is not for the client.
	own bool
	// silence ends it when the server has said nothing for patience.
	silence  *time.Timer
	patience time.Duration
	// sent is set once the server may have it.
	sent atomic.Bool

	// answered is closed once answer is set.
	answered chan struct{}
	answer   *message
	// acknowledged is set for a subscription that the server has taken up.
	acknowledged atomic.Bool
}

func (c *client) begin(ctx context.Context, m *message, own bool) (*request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.IsRequest() && (c.pending[m.Key()] != nil || len(c.pending) >= maxPending) {
		return nil, errors.New("too many requests are waiting for the server, or this id is already in use")
	}
	r := &request{message: m, own: own, patience: c.timing.long, answered: make(chan struct{})}
	if isBrief(m) {
		r.patience = c.timing.brief
	}
	r.ctx, r.end = context.WithCancelCause(ctx)
	r.silence = time.AfterFunc(r.patience, func() { r.end(fmt.Errorf("it said nothing for %v", r.patience)) })
	if m.IsRequest() {
		c.pending[m.Key()] = r
	}
	if version := versionOf(m); version != "" {
		c.version = version
	}
	return r, nil
}

// take returns the request that waits under a key, if any. Whoever takes it must answer it.
func (c *client) take(key string) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.pending[key]
	delete(c.pending, key)
	return r
}

// abandon stops waiting for r, and reports whether it had yet to be answered or cancelled.
func (c *client) abandon(r *request) bool {
	r.silence.Stop()
	if r.isAnswered() {
		// The end of its stream is worth a moment, as the connection can then be used again.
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

// why prefers the reason that r was ended to the error that this caused.
func (r *request) why(err error) error {
	if cause := context.Cause(r.ctx); cause != nil && err != nil {
		return cause
	}
	return err
}

// conclude answers a request of the client's that the server has not.
func (c *client) conclude(r *request, err error) {
	err = r.why(err)
	unanswered := c.abandon(r)
	switch {
	case err == nil, c.life.Err() != nil:
	case unanswered:
		c.out.Send(c.failure(r, err))
	case r.Method == "":
		c.Warn("an answer did not reach the server: " + c.explain(err))
	}
}

// cancel ends the wait for a request, and reports whether the server must be told.
// From 2026-07-28, the end of the request's stream is what tells it.
func (c *client) cancel(cancellation *message) bool {
	r := c.take(jsonrpc.Key(cancellation.Params.Get("requestId")))
	if r == nil {
		return false
	}
	r.end(nil)
	return versionOf(r.message) == ""
}

// repeat sends what a request of the client's said once more, with send, and keeps the answer from the client.
func (c *client) repeat(ctx context.Context, m *message, send func(*request) error) error {
	members := map[string]any{"method": m.Method}
	if params := m.Fields.Get("params"); params != nil {
		members["params"] = params
	}
	if m.ID != nil {
		members["id"] = "keygrant-" + rand.Text()
	}
	r, err := c.begin(ctx, compose(members), true)
	if err != nil {
		return err
	}
	defer c.abandon(r)
	return r.why(send(r))
}

// receive takes what the server has said, in the reply to from, or on a stream of its own if from is nil.
func (c *client) receive(text []byte, from *request) error {
	messages, err := split(text)
	for _, m := range messages {
		switch {
		case m.Method == acknowledgedMethod && from != nil && from.acknowledged.Swap(true):
			c.resubscribed(m)
		case m.Method != "":
			c.out.Send(m.Raw)
		case from != nil && from.IsRequest() && isErrorWithoutID(m):
			c.settle(compose(map[string]any{"id": from.ID, "error": m.Fields.Get("error")}))
		default:
			c.settle(m)
		}
	}
	return err
}

// settle passes an answer on, unless nothing waits for it, as when a stream repeats itself.
func (c *client) settle(answer *message) {
	r := c.take(answer.Key())
	if r == nil {
		return
	}
	r.answer = answer
	defer close(r.answered)
	switch {
	case r.own:
	case r.Method == "tools/list" && versionOf(r.message) != "":
		c.out.Send(c.learnMirrors(answer))
	default:
		c.out.Send(answer.Raw)
	}
}

// announce tells the client that a list may have changed.
func (c *client) announce(kind string, meta json.RawMessage) {
	params := map[string]any{}
	if meta != nil {
		params["_meta"] = meta
	}
	c.out.Notify("notifications/"+kind+"/list_changed", params)
}
