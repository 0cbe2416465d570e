// Package wrap stands between an MCP client and another MCP server.
//
// It starts the server, or connects to it, with its secrets once a person approves, masks them in
// all that comes back, and has the broker decide each tools/call. Every other
// message passes through byte for byte.
//
// All that changes is in a [session], which [proxy.post] owns and lends to one event
// at a time. Whatever has to wait, for a pipe, an engine or a person, is a method of
// [proxy] on a goroutine of its own, and posts its outcome to the session.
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
	// lastWords is how long the server has to finish once the client has gone.
	lastWords = 5 * time.Second
)

// Config says which server to run. Server is what CheckServer returned for Request.
type Config struct {
	Broker  *broker.Broker
	Request broker.Wrapped
	broker.Server
}

// A proxy is what any goroutine may use.
type proxy struct {
	Config
	client *jsonrpc.Writer
	// awaited holds a channel for the answer to each of its own requests, by the request's key.
	awaited sync.Map
	// present ends when the client has gone, and life when the server must.
	present, life context.Context
	stop          context.CancelFunc
	// idle holds the session between events, and is closed when the session has ended.
	idle  chan *session
	ended chan ending
}

// Serve runs until the server exits or the client goes away, and returns the server's exit.
func Serve(ctx context.Context, config Config) (run.Exit, error) {
	debug.SetGCPercent(50) // one of these runs all day for each server, and this halves its least heap
	life, stop := context.WithCancel(ctx)
	defer stop()
	present, gone := context.WithCancel(life)
	p := &proxy{
		Config: config, client: &jsonrpc.Writer{To: os.Stdout, Broken: stop},
		present: present, life: life, stop: stop, idle: make(chan *session, 1), ended: make(chan ending, 1),
	}
	go p.Broker.Listen()
	p.idle <- newSession(p)
	if len(p.Secrets) == 0 {
		p.post(func(s *session) { s.begin(&message{}) })
	}
	context.AfterFunc(present, p.wake)
	context.AfterFunc(life, p.wake)
	go func() {
		p.readClient(os.Stdin)
		gone()
		time.AfterFunc(lastWords, stop)
	}()
	end := <-p.ended
	gone()
	// Withdrawn requests get a moment to reach the audit log.
	for start := time.Now(); p.Broker.Waiting() > 0 && time.Since(start) < 3*time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	return end.exit, end.err
}

// post is the only way to the session. It runs event and all that can follow from
// it, unless the session has ended.
func (p *proxy) post(event func(*session)) {
	s, open := <-p.idle
	if !open {
		return
	}
	event(s)
	s.advance()
	if p.present.Err() != nil {
		s.windDown()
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
			m, err = vet(line)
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
