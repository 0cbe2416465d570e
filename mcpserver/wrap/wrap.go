// Package wrap is a proxy between an MCP client and another MCP server.
//
// After an approval, it starts the server with its secrets, or connects to it.
// It masks everything that the server sends, and asks the broker to decide each tools/call.
// Every other message passes through byte for byte.
//
// All mutable state is in a [session], which [proxy.post] gives to one event at a time.
// Anything that waits for a pipe, an engine or a person is a method of [proxy].
// It runs in its own goroutine, and posts its result to the session.
package wrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"keygrant/broker"
	"keygrant/internal/run"
	"keygrant/mcpserver/jsonrpc"
)

const (
	maxMessage = 64 << 20
	// shutdownTimeout is how long the server has to finish after the client has gone.
	shutdownTimeout = 5 * time.Second
)

// Config says which server to run. Server is what CheckServer returned for Request.
type Config struct {
	Broker  *broker.Broker
	Request broker.Wrapped
	broker.Server
}

// A proxy holds the state that any goroutine may use.
type proxy struct {
	Config
	client *jsonrpc.Writer
	// awaited holds a channel for the answer to each of the proxy's own requests, by ID.
	awaited sync.Map
	// connected ends when the client has gone, and lifetime when the server must stop.
	connected, lifetime context.Context
	stop                context.CancelFunc
	// idle holds the session between events, and is closed when the session has ended.
	idle  chan *session
	ended chan serverExit
}

// Serve runs until the server exits or the client goes away, and returns the server's exit.
func Serve(ctx context.Context, config Config) (run.Exit, error) {
	debug.SetGCPercent(50) // one wrap runs all day for each server, and this halves its minimum heap
	lifetime, stop := context.WithCancel(ctx)
	defer stop()
	connected, disconnect := context.WithCancel(lifetime)
	p := &proxy{
		Config: config, client: &jsonrpc.Writer{To: os.Stdout, OnError: stop},
		connected: connected, lifetime: lifetime, stop: stop, idle: make(chan *session, 1), ended: make(chan serverExit, 1),
	}
	go p.Broker.Listen()
	p.idle <- newSession(p)
	if len(p.Secrets) == 0 {
		p.post(func(s *session) { s.beginLaunch(&message{}) })
	}
	context.AfterFunc(connected, p.wake)
	context.AfterFunc(lifetime, p.wake)
	go func() {
		p.readClient(os.Stdin)
		disconnect()
		time.AfterFunc(shutdownTimeout, stop)
	}()
	end := <-p.ended
	disconnect()
	// Give withdrawn requests a moment to reach the audit log.
	for start := time.Now(); p.Broker.Waiting() > 0 && time.Since(start) < 3*time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	return end.exit, end.err
}

// post runs event with the session locked, and then advances the queue. It does nothing if the session has ended.
// It is the only way to use the session.
func (p *proxy) post(event func(*session)) {
	s, open := <-p.idle
	if !open {
		return
	}
	event(s)
	s.advance()
	if p.connected.Err() != nil {
		s.shutDown()
	}
	if s.end == nil {
		p.idle <- s
		return
	}
	s.failAll(fmt.Sprintf("the server %s ended (status %d)", p.Name, s.end.exit.Status))
	close(p.idle)
	p.ended <- *s.end
}

func (p *proxy) readClient(from io.Reader) {
	for lines := jsonrpc.NewReader(from, maxMessage); ; {
		line, err := lines.Next()
		m := &message{}
		if tooLong, ok := errors.AsType[*jsonrpc.TooLongError](err); ok {
			m.ID = tooLong.ID
		} else if err != nil {
			return
		} else {
			m, err = validate(line)
		}
		var backlog <-chan struct{}
		p.post(func(s *session) {
			if err != nil {
				s.refuse(m, err)
			} else {
				s.fromClient(m)
			}
			backlog = s.backlog()
		})
		if backlog != nil {
			<-backlog
		}
	}
}
