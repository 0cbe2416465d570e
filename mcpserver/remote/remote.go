// Package remote speaks MCP's HTTP transports on behalf of a client that speaks stdio.
//
// It passes messages on as they are, in either protocol era, and keeps to itself what
// only HTTP has: headers, sessions and streams. It holds no secret, as its transport adds them.
// Whatever goes wrong is the answer to one request, and the next one tries afresh.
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
	// Transport takes a request's URL as relative to the server's.
	Transport http.RoundTripper
	// Host and the names of the Secrets that are sent are for messages.
	Host    string
	Secrets []string
	// Limit is the most bytes that a message may have.
	Limit int
	// Mask hides secrets in the server's words, before they are cut short.
	Mask func(string) string
	// Warn tells the user of trouble that is no request's.
	Warn func(string)
}

// timing is how long things may take.
type timing struct {
	// brief is how long the server may be silent on a handshake, a list or a notification, and long on anything else.
	brief, long time.Duration
	// firstRetry is the wait before a stream is opened again. It doubles, up to lastRetry.
	firstRetry, lastRetry time.Duration
	// opening is the wait for the stream of a new session, and farewell for its end.
	opening, farewell time.Duration
}

// Clients allow a handshake 30 s.
var usualTiming = timing{
	brief: 25 * time.Second, long: 30 * time.Minute, firstRetry: 250 * time.Millisecond, lastRetry: 30 * time.Second,
	opening: 500 * time.Millisecond, farewell: 5 * time.Second,
}

type client struct {
	Config
	timing timing
	life   context.Context
	out    *jsonrpc.Writer
	// busy counts the messages that are finished before the end.
	busy sync.WaitGroup
	// greeted is closed once the client's handshake so far has been dealt with. Only dispatch uses it.
	greeted chan struct{}
	// handshaking is held by whoever makes a session, or looks for one.
	handshaking chan struct{}
	// unserved holds the methods that even a new session has refused as if it had expired.
	unserved sync.Map

	mu      sync.Mutex
	pending map[string]*request
	session *session
	// hello is the client's initialize, and setUp what else a new session must hear, by subject.
	hello *message
	setUp map[string]*message
	// version is the last that a request of the 2026-07-28 era named.
	version string
	// mirrored holds, by name, the tools with arguments that go in headers too.
	mirrored map[string]*mcp.Tool
}

// Serve passes the lines of in to the server, and writes what it says to out. It
// returns once in has ended and its requests have been answered, or ctx has ended.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) {
	serve(ctx, config, usualTiming, in, out)
}

func serve(ctx context.Context, config Config, timing timing, in io.Reader, out io.Writer) {
	life, stop := context.WithCancel(ctx)
	defer stop()
	c := &client{
		Config: config, timing: timing, life: life, out: &jsonrpc.Writer{To: out},
		greeted: make(chan struct{}), handshaking: make(chan struct{}, 1),
		pending: map[string]*request{}, setUp: map[string]*message{}, mirrored: map[string]*mcp.Tool{},
	}
	close(c.greeted)
	go func() {
		defer stop()
		// A line may have grown a little since it was checked, as by a longer id.
		for lines := jsonrpc.NewReader(in, 2*config.Limit); ; {
			line, err := lines.Next()
			if err != nil {
				break
			}
			messages, _ := split(line) // it has been vetted
			for _, m := range messages {
				c.dispatch(m)
			}
		}
		c.busy.Wait()
	}()
	<-life.Done()
	c.farewell()
}

// dispatch starts on a message of the client's. Messages go side by side, but none overtakes the handshake.
func (c *client) dispatch(m *message) {
	if m.Method == cancelMethod && !c.cancel(m) {
		return
	}
	r, err := c.begin(c.life, m, false)
	if err != nil {
		c.out.Send(jsonrpc.Failure(m.ID, jsonrpc.InvalidRequest, "keygrant: %v", err))
		return
	}
	after, done := c.greeted, make(chan struct{})
	if m.Method == initializeMethod || m.Method == initializedMethod {
		c.greeted = done
	}
	work := func() {
		defer close(done)
		if m.Method != "" { // the handshake itself may be waiting for an answer
			select {
			case <-after:
			case <-r.ctx.Done():
			}
		}
		c.conclude(r, c.route(r))
	}
	if m.Method == listenMethod {
		go work() // it has no end to wait for
	} else {
		c.busy.Go(work)
	}
}

// route sends a message as its era requires, and waits for its answer if it has one.
func (c *client) route(r *request) error {
	switch {
	case r.Method == listenMethod:
		return c.subscribe(r)
	case versionOf(r.message) != "":
		return c.exchange(r, nil)
	case r.Method == initializeMethod:
		return c.greet(r)
	case r.Method == initializedMethod:
		return c.confirm(r)
	case r.Method == "", r.Method == cancelMethod:
		return c.exchange(r, c.current()) // it would mean nothing in a new session
	}
	return c.inSession(r)
}
