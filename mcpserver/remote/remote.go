// Package remote connects a client that uses stdio to an MCP server that uses HTTP.
//
// It passes messages on unchanged, under any protocol version, and handles what only HTTP has: headers, sessions and streams.
// It holds no secret: its transport adds them.
// A failure becomes the error response to one request, and the next request tries again.
package remote

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/mcpserver/jsonrpc"
)

// Config says how to reach a server.
type Config struct {
	// Transport resolves each request's URL against the server's.
	Transport http.RoundTripper
	// Host and Secrets, the names of the secrets that are sent, are used only in error messages.
	Host    string
	Secrets []string
	// Limit is the most bytes that a message may have.
	Limit int
	// Mask hides secrets in text from the server. It runs before the text is shortened.
	Mask func(string) string
	// Warn tells the user about a problem that belongs to no request.
	Warn func(string)
}

// timing holds the timeouts and retry intervals.
type timing struct {
	// short is how long the server may be silent on a handshake, a list or a notification. long applies to anything else.
	short, long time.Duration
	// firstRetry is the wait before a stream is opened again. It doubles, up to lastRetry.
	firstRetry, lastRetry time.Duration
	// openStream limits the wait for a new session's stream, and closeSession the wait for the session to close.
	openStream, closeSession time.Duration
}

// Clients allow 30 s for a handshake.
var defaultTiming = timing{
	short: 25 * time.Second, long: 30 * time.Minute, firstRetry: 250 * time.Millisecond, lastRetry: 30 * time.Second,
	openStream: 500 * time.Millisecond, closeSession: 5 * time.Second,
}

type client struct {
	Config
	timing   timing
	lifetime context.Context
	out      *jsonrpc.Writer
	// busy counts the messages that must finish before Serve returns.
	busy sync.WaitGroup
	// handshakeDone is closed when the client's handshake messages so far have been handled. Only dispatch uses it.
	handshakeDone chan struct{}
	// handshakeLock is held while a session is made or looked up.
	handshakeLock chan struct{}
	// unsupported holds the methods that look like an expired session even in a new session.
	unsupported sync.Map

	mu      sync.Mutex
	pending map[string]*request
	session *session
	// initializeRequest is the client's initialize. setUp holds the other requests to replay in a new session, by subject.
	initializeRequest *message
	setUp             map[string]*message
	// version is the latest protocol version that a request named.
	version string
	// mirrored holds, by name, the tools that have arguments to copy into headers.
	mirrored map[string]*mcp.Tool
}

// Serve sends the lines of in to the server, and writes the server's messages to out.
// It returns when in has ended and its requests have been answered, or when ctx ends.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) {
	serve(ctx, config, defaultTiming, in, out)
}

func serve(ctx context.Context, config Config, timing timing, in io.Reader, out io.Writer) {
	lifetime, stop := context.WithCancel(ctx)
	defer stop()
	c := &client{
		Config: config, timing: timing, lifetime: lifetime, out: &jsonrpc.Writer{To: out},
		handshakeDone: make(chan struct{}), handshakeLock: make(chan struct{}, 1),
		pending: map[string]*request{}, setUp: map[string]*message{}, mirrored: map[string]*mcp.Tool{},
	}
	close(c.handshakeDone)
	go func() {
		defer stop()
		// A line may have grown a little since wrap checked its size, for example by a longer ID.
		for lines := jsonrpc.NewReader(in, 2*config.Limit); ; {
			line, err := lines.Next()
			if err != nil {
				break
			}
			messages, _ := parseMessages(line) // wrap has validated it
			for _, m := range messages {
				c.dispatch(m)
			}
		}
		c.busy.Wait()
	}()
	<-lifetime.Done()
	c.closeSession()
}

// dispatch starts to handle a message from the client. Messages are sent concurrently, but never ahead of the handshake.
func (c *client) dispatch(m *message) {
	if m.Method == cancelMethod && !c.cancel(m) {
		return
	}
	r, err := c.begin(c.lifetime, m, false)
	if err != nil {
		c.out.Send(jsonrpc.Failure(m.ID, jsonrpc.InvalidRequest, "keygrant: %v", err))
		return
	}
	after, done := c.handshakeDone, make(chan struct{})
	if m.Method == initializeMethod || m.Method == initializedMethod {
		c.handshakeDone = done
	}
	work := func() {
		defer close(done)
		if m.Method != "" { // a response does not wait: the handshake may need it
			select {
			case <-after:
			case <-r.ctx.Done():
			}
		}
		c.finish(r, c.route(r))
	}
	if m.Method == listenMethod {
		go work() // a subscription never finishes
	} else {
		c.busy.Go(work)
	}
}

// route sends a message as its protocol version requires and, if it is a request, waits for the answer.
func (c *client) route(r *request) error {
	switch {
	case r.Method == listenMethod:
		return c.subscribe(r)
	case versionOf(r.message) != "":
		return c.exchange(r, nil)
	case r.Method == initializeMethod:
		return c.handleInitialize(r)
	case r.Method == initializedMethod:
		return c.handleInitialized(r)
	case r.Method == "", r.Method == cancelMethod:
		return c.exchange(r, c.current()) // it would mean nothing in a new session
	}
	return c.sendInSession(r)
}
