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
	// maxResumes is how often in a row a reply is asked for again without getting any further.
	maxResumes = 6
)

// relay passes on a stream's messages, until it ends or from, which may be nil, has its answer.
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

// follow reads the streamed reply to r. If it breaks off, the rest is asked for, and r is not sent again.
func (c *client) follow(r *request, s *session, body io.ReadCloser) error {
	var at position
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
			// A server that gives an interval means to be polled, for as long as it takes.
			polled := at.retry > 0 && errors.Is(err, io.EOF)
			if polled {
				stuck = 0
			}
			if stuck >= maxResumes || isFinal(err) || !c.pause(r.ctx, at.retry, stuck) {
				return fmt.Errorf("its reply broke off, and could not be resumed (%s)", err.Error()) // not the request's own status
			}
			body, err = c.get(r.ctx, s, at.lastEvent)
		}
	}
}

func drain(body io.ReadCloser) {
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
}

// pause waits before a stream is opened again, and reports whether it is still wanted.
func (c *client) pause(ctx context.Context, asked time.Duration, failures int) bool {
	return proc.Sleep(ctx, max(asked, min(c.timing.firstRetry<<min(failures, 16), c.timing.lastRetry)))
}

// failuresAfter counts a stream that began at start as one more failure, unless it lasted.
func (c *client) failuresAfter(start time.Time, failures int) int {
	if time.Since(start) > c.timing.lastRetry {
		return 0
	}
	return failures + 1
}

// listen keeps open the stream on which a server of the 2025 era speaks unasked. It calls tried after each attempt.
func (c *client) listen(s *session, tried func()) {
	var at position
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
			_, _ = c.established(c.life) // if this fails, the next request tries again
			return
		case isFinal(err) && at.lastEvent != "":
			at.lastEvent = ""
		case isFinal(err), !offered && failures >= maxResumes:
			return
		}
		failures = c.failuresAfter(start, failures)
		if !c.pause(s.ctx, at.retry, failures) {
			return
		}
	}
}

// subscribe keeps a subscription of the 2026-07-28 era open. Over stdio one never breaks, so no client would renew it.
func (c *client) subscribe(r *request) error {
	for failures := 0; ; {
		start := time.Now()
		err := c.exchange(r, nil)
		if err == nil || !r.acknowledged.Load() || isFinal(err) {
			return err
		}
		failures = c.failuresAfter(start, failures)
		if !c.pause(r.ctx, 0, failures) {
			return err
		}
	}
}

// resubscribed tells the client that the lists that it follows may have changed while nobody was listening.
func (c *client) resubscribed(acknowledgement *message) {
	for _, kind := range jsonrpc.ListKinds {
		if acknowledgement.Params.Object("notifications").IsTrue(kind + "ListChanged") {
			c.announce(kind, acknowledgement.Params.Get("_meta"))
		}
	}
}
