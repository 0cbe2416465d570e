package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
)

const eventStream = "text/event-stream"

var errNoAnswer = errors.New("it ended its reply without an answer")

// exchange posts a message once and, if it is a request, waits for the answer. s is nil outside a session.
func (c *client) exchange(r *request, s *session) error {
	response, err := c.post(r, s)
	if err != nil {
		return err
	}
	if id := response.Header.Get(sessionHeader); r.Method == initializeMethod && s != nil {
		s.update(func(state *sessionState) { state.id = id })
	}
	if r.IsRequest() && mediaType(response) == eventStream && s.state().endpoint == "" {
		return c.readStreamedReply(r, s, response.Body)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(activityReader{response.Body, r}, int64(c.Limit)+1))
	switch {
	case !r.IsRequest():
		return nil
	case s.state().endpoint != "", response.StatusCode == http.StatusAccepted && s != nil:
		return awaitOnSessionStream(r, s)
	case err != nil:
		return fmt.Errorf("its reply was cut off: %w", err)
	case len(body) > c.Limit:
		return tooLongError(c.Limit)
	case c.receive(body, r) != nil && len(body) > 0:
		return fmt.Errorf("its reply is not JSON-RPC but %s: check the URL", c.quote(mediaType(response)))
	case !r.isAnswered():
		return errNoAnswer
	}
	return nil
}

// awaitOnSessionStream waits for an answer that comes on the session's own stream.
func awaitOnSessionStream(r *request, s *session) error {
	select {
	case <-r.answered:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-s.ctx.Done():
		return errors.New(context.Cause(s.ctx).Error()) // not wrapped: its HTTP status is not about r, which the server accepted
	}
}

func (c *client) post(r *request, s *session) (*http.Response, error) {
	ctx := httptrace.WithClientTrace(r.ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { r.sent.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, s.state().endpoint, bytes.NewReader(r.Raw))
	if err != nil {
		return nil, errors.New("the address that it gave for messages is malformed")
	}
	if r.Method == callMethod {
		out.GetBody = nil // otherwise net/http may send the request again
	}
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set("Accept", "application/json, "+eventStream)
	if s == nil {
		c.mirror(r.message, out.Header)
	}
	return c.do(out, s)
}

// get opens the session's own stream or, with lastEvent, resumes the stream that had that event.
func (c *client) get(ctx context.Context, s *session, lastEvent string) (io.ReadCloser, error) {
	out, _ := http.NewRequestWithContext(ctx, http.MethodGet, "", nil) // these arguments cannot fail
	out.Header.Set("Accept", eventStream)
	if lastEvent != "" {
		out.Header.Set("Last-Event-ID", lastEvent)
	}
	response, err := c.do(out, s)
	if err != nil {
		return nil, err
	}
	if mediaType(response) != eventStream {
		_ = response.Body.Close()
		return nil, &statusError{status: http.StatusMethodNotAllowed}
	}
	return response.Body, nil
}

// do adds the session's headers and sends a request. It returns a statusError for any status but 2xx.
func (c *client) do(out *http.Request, s *session) (*http.Response, error) {
	if err := out.Context().Err(); err != nil {
		return nil, err
	}
	state := s.state()
	out.Header.Set("User-Agent", "keygrant")
	if state.id != "" {
		out.Header.Set(sessionHeader, state.id)
	}
	if state.version != "" {
		out.Header.Set(versionHeader, state.version)
	}
	response, err := c.Transport.RoundTrip(out)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	return nil, readStatus(response, state.id != "" || state.endpoint != "")
}

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind
}

// An activityReader restarts the idle timer of a request whenever its body is read.
type activityReader struct {
	body    io.Reader
	request *request
}

func (w activityReader) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	if w.request.Method == listenMethod {
		w.request.idleTimer.Stop() // a subscription may be silent for any length of time
	} else {
		w.request.idleTimer.Reset(w.request.idleTimeout)
	}
	return n, err
}
