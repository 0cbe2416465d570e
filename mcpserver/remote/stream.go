package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"keygrant/internal/sys/proc"
	"keygrant/mcpserver/jsonrpc"
)

const (
	acknowledgedMethod = "notifications/subscriptions/acknowledged"
	// maxResumes is how many times in a row a reply is resumed without a new event.
	maxResumes = 6
)

// relay passes on a stream's messages until the stream ends, or until from has its answer. from may be nil.
func (c *client) relay(events *eventReader, from *request) error {
	for from == nil || !from.isAnswered() {
		kind, data, err := events.next()
		if err != nil {
			return err
		}
		if kind == "" || kind == "message" {
			_ = c.receive(data, from) // servers send other things to keep a stream alive
		}
	}
	return nil
}

// readStreamedReply reads the streamed reply to r. If the stream breaks, it asks for the rest. It never sends r again.
func (c *client) readStreamedReply(r *request, s *session, body io.ReadCloser) error {
	var at streamPosition
	for stuck := 0; ; {
		before := at.lastEvent
		err := c.relay(newEventReader(activityReader{body, r}, &at, c.Limit), r)
		if r.isAnswered() {
			go drain(body)
			return nil
		}
		_ = body.Close()
		if _, tooLong := errors.AsType[tooLongError](err); tooLong {
			return err
		}
		if s == nil || at.lastEvent == "" {
			return errNoAnswer
		}
		if at.lastEvent != before {
			stuck = 0
		}
		for body = nil; body == nil; stuck++ {
			// A server that gives a retry interval expects to be polled for as long as it takes.
			polled := at.retry > 0 && errors.Is(err, io.EOF)
			if polled {
				stuck = 0
			}
			if stuck >= maxResumes || isFinal(err) || !c.backOff(r.ctx, at.retry, stuck) {
				// The error is not wrapped, because its HTTP status is not about r.
				return fmt.Errorf("its reply was interrupted, and could not be resumed (%s)", err.Error())
			}
			body, err = c.get(r.ctx, s, at.lastEvent)
		}
	}
}

func drain(body io.ReadCloser) {
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
}

// backOff waits before a stream is reopened. It returns false if ctx has ended.
func (c *client) backOff(ctx context.Context, asked time.Duration, failures int) bool {
	return proc.Sleep(ctx, max(asked, min(c.timing.firstRetry<<min(failures, 16), c.timing.lastRetry)))
}

// failuresAfter returns the failure count after a stream that began at start has ended. A long-lived stream resets it.
func (c *client) failuresAfter(start time.Time, failures int) int {
	if time.Since(start) > c.timing.lastRetry {
		return 0
	}
	return failures + 1
}

// listen keeps the session's own stream open, for the server's requests and notifications. It calls tried after each attempt.
func (c *client) listen(s *session, tried func()) {
	var at streamPosition
	for failures, offered := 0, false; ; {
		start := time.Now()
		body, err := c.get(s.ctx, s, at.lastEvent)
		tried()
		if err == nil {
			offered = true
			err = c.relay(newEventReader(body, &at, c.Limit), nil)
			_ = body.Close()
		}
		_, tooLong := errors.AsType[tooLongError](err)
		switch {
		case tooLong:
			c.Warn(c.explain(err))
			at.lastEvent = "" // or the same message would come again
		case statusOf(err).expired && offered: // a server that has no such stream may say 404 too
			s.end(err)
			_, _ = c.ensureSession(c.lifetime) // if this fails, the next request tries again
			return
		case isFinal(err) && at.lastEvent != "":
			at.lastEvent = ""
		case isFinal(err), !offered && failures >= maxResumes:
			return
		}
		failures = c.failuresAfter(start, failures)
		if !c.backOff(s.ctx, at.retry, failures) {
			return
		}
	}
}

// subscribe keeps a subscription of protocol 2026-07-28 open. A stdio client would not renew it, because there it never breaks.
func (c *client) subscribe(r *request) error {
	for failures := 0; ; {
		start := time.Now()
		err := c.exchange(r, nil)
		if err == nil || !r.acknowledged.Load() || isFinal(err) {
			return err
		}
		failures = c.failuresAfter(start, failures)
		if !c.backOff(r.ctx, 0, failures) {
			return err
		}
	}
}

// resubscribed tells the client that its lists may have changed while the subscription was broken.
func (c *client) resubscribed(acknowledgement *message) {
	for _, kind := range jsonrpc.ListKinds {
		if acknowledgement.Params.Object("notifications").IsTrue(kind + "ListChanged") {
			c.notifyListChanged(kind, acknowledgement.Params.Get("_meta"))
		}
	}
}
