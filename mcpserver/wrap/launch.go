package wrap

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"keygrant/broker"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/mcpserver/remote"
)

// startupTimeout is how long a handshake waits for the server's approval. Clients allow 30 s.
const startupTimeout = 15 * time.Second

// A launch is one attempt to get the server approved and started.
type launch struct {
	began    time.Time
	withdraw context.CancelFunc
	// server is set once the server has started, and ready once it has been sent the handshake.
	server *server
	ready  bool
}

// A server is the wrapped process, or the connection to a remote one.
type server struct {
	outbox
	mask       *redact.Set
	closeInput func()
	// lifetime ends when the server must stop, as when one of its secrets is revoked.
	lifetime context.Context
}

// server returns the running server, or nil. If its approval has been revoked, it fails all requests and returns nil.
func (s *session) server() *server {
	if s.launch == nil || s.launch.server == nil {
		return nil
	}
	if !errors.Is(context.Cause(s.launch.server.lifetime), broker.ErrRevoked) {
		return s.launch.server
	}
	why := "the approval of the server " + s.Name + " was revoked"
	if s.launch.server.mask.Err() != nil {
		why = "a reply held part of a secret, which could confirm a guess at it. That ended the approval of the server " + s.Name
	}
	s.launch, s.stale = nil, true
	for _, m := range s.setUp {
		if m.Method == listenMethod {
			delete(s.inFlight, m.Key()) // it is replayed to the next server
		}
	}
	s.failAll(why + ", and the next call will ask for it again. The server was stopped")
	return nil
}

// beginLaunch asks for the server's approval on behalf of m, and then starts it.
func (s *session) beginLaunch(m *message) {
	ctx, withdraw := context.WithCancel(s.lifetime)
	s.launch = &launch{began: time.Now(), withdraw: withdraw}
	time.AfterFunc(startupTimeout, s.wake)
	go s.runServer(ctx, s.launch, m, s.clientInfo.forRequest(m))
}

func (p *proxy) runServer(ctx context.Context, l *launch, m *message, client clientInfo) {
	caller, stopProgress := p.caller(m, client)
	exit, err := p.Broker.RunServer(ctx, p.Request, caller, launcher{proxy: p, attempt: l, stopProgress: stopProgress})
	stopProgress()
	p.post(func(s *session) { s.launchEnded(l, serverExit{exit, err}) })
	l.withdraw()
}

func (s *session) launchEnded(l *launch, end serverExit) {
	started := s.server() != nil
	switch {
	case s.launch != l: // it was withdrawn or revoked
	case started || len(s.Secrets) == 0:
		s.end = &end
	default:
		// One refusal fails every request that waited for this launch.
		s.launch, s.refusal, s.refusedAt = nil, end.err, time.Now()
		for _, m := range slices.Clone(s.queue) {
			s.fail(m, end.err)
		}
	}
}

// withdrawIfUnwanted withdraws the server's prompt if no request waits for it any more.
func (s *session) withdrawIfUnwanted() {
	prompting := s.launch != nil && s.launch.server == nil && len(s.Secrets) > 0
	if prompting && !slices.ContainsFunc(s.queue, (*message).IsRequest) {
		s.launch.withdraw()
		s.launch = nil
	}
}

// A launcher starts the server once the broker has released its secrets.
type launcher struct {
	proxy        *proxy
	attempt      *launch
	stopProgress func()
}

// Start implements run.Launcher.
func (l launcher) Start(ctx context.Context, c run.Command, mask *redact.Set) (wait func() run.Exit, err error) {
	l.stopProgress()
	var pipes streams
	srv := &server{mask: mask, lifetime: ctx}
	if c.Remote != nil {
		pipes = l.proxy.connect(ctx, c, mask)
	} else if pipes, err = startProcess(ctx, c, mask.ForLog(srv.isStarting)); err != nil {
		return nil, err
	}
	srv.to, srv.drained.L = pipes.in, &srv.mu
	srv.closeInput = sync.OnceFunc(func() { go srv.close() })
	return func() run.Exit {
		defer pipes.out.Close()
		defer srv.closeInput()
		l.proxy.post(func(s *session) { s.started(l.attempt, srv) })
		context.AfterFunc(ctx, func() { l.proxy.post(func(s *session) { s.server() }) })
		read := make(chan struct{})
		go func() {
			defer close(read)
			l.proxy.readServer(srv, pipes.out)
		}()
		exit := pipes.exited()
		select {
		case <-read:
		case <-time.After(shutdownTimeout): // a daemon that it started may keep the pipe open
		}
		return exit
	}, nil
}

// streams holds a server's input and output, and a function that waits for its exit.
type streams struct {
	in     io.WriteCloser
	out    io.ReadCloser
	exited func() run.Exit
}

func startProcess(ctx context.Context, c run.Command, mask *redact.Set) (streams, error) {
	theirIn, ourIn, err := os.Pipe()
	if err != nil {
		return streams{}, err
	}
	defer theirIn.Close()
	ourOut, theirOut, err := os.Pipe()
	if err != nil {
		return streams{}, errors.Join(err, ourIn.Close())
	}
	defer theirOut.Close()
	exited, err := run.Captured{Stderr: os.Stderr, Pipes: &run.Pipes{In: theirIn, Out: theirOut}}.Start(ctx, c, mask)
	if err != nil {
		return streams{}, errors.Join(err, ourIn.Close(), ourOut.Close())
	}
	return streams{in: ourIn, out: ourOut, exited: exited}, nil
}

func (s *session) started(l *launch, srv *server) {
	if s.launch == l {
		l.server = srv
		go s.replaySetUp(l, srv, slices.Clone(s.setUp), s.listed)
		s.listed = map[string]sentList{}
	}
}

// replaySetUp sends a new server the set-up messages that the proxy answered in its place.
func (p *proxy) replaySetUp(l *launch, srv *server, setUp []*message, listed map[string]sentList) {
	for _, m := range setUp {
		if m.ID != nil && m.Method != listenMethod {
			_, _ = p.askServer(srv.lifetime, srv, m.Method, m.Fields.Get("params")) // if it failed, so will the client's next request
			continue
		}
		p.post(func(s *session) {
			if s.server() == srv && slices.Contains(s.setUp, m) {
				s.send(srv, m)
			}
		})
	}
	p.post(func(*session) { l.ready = true })
	p.notifyChangedLists(srv, listed)
}

// connect gives a remote server the same streams as a process. They end only when the input or ctx does.
func (p *proxy) connect(ctx context.Context, c run.Command, mask *redact.Set) streams {
	theirIn, ourIn := io.Pipe()
	ourOut, theirOut := io.Pipe()
	config := remote.Config{
		Transport: c.Remote.(http.RoundTripper), Host: p.Host, Secrets: c.Sends, Limit: maxMessage, Mask: mask.String,
		Warn: func(text string) { warn(mask.String(text)) },
	}
	return streams{in: ourIn, out: ourOut, exited: func() run.Exit {
		defer theirOut.Close()
		defer theirIn.Close()
		remote.Serve(ctx, config, theirIn, theirOut)
		return run.Exit{Stopped: ctx.Err() != nil}
	}}
}
