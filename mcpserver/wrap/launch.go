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

// startupPatience is how long a handshake waits for the launch approval. Clients allow 30 s.
const startupPatience = 15 * time.Second

// A launch is one attempt to get the server approved and started.
type launch struct {
	began    time.Time
	withdraw context.CancelFunc
	// server is set once it has started, and ready once it has heard the handshake.
	server *server
	ready  bool
}

// A server is the wrapped process, or the connection to a remote one.
type server struct {
	outbox
	mask       *redact.Set
	closeInput func()
	// life ends when the server must, as when one of its secrets is revoked.
	life context.Context
}

// server returns the running server, or nil. One whose approval has been revoked is forgotten here.
func (s *session) server() *server {
	if s.launch == nil || s.launch.server == nil {
		return nil
	}
	if !errors.Is(context.Cause(s.launch.server.life), broker.ErrRevoked) {
		return s.launch.server
	}
	why := "the approval of the server " + s.Name + " was revoked"
	if s.launch.server.mask.Err() != nil {
		why = "a reply held part of a secret, which could confirm a guess at it. That ended the approval of the server " + s.Name
	}
	s.launch, s.stale = nil, true
	for _, m := range s.setUp {
		if m.Method == listenMethod {
			delete(s.inFlight, m.Key()) // the next server takes it up
		}
	}
	s.failAll(why + ", and the next call will ask for it again. The server was stopped")
	return nil
}

// begin asks for the server on behalf of m.
func (s *session) begin(m *message) {
	ctx, withdraw := context.WithCancel(s.life)
	s.launch = &launch{began: time.Now(), withdraw: withdraw}
	time.AfterFunc(startupPatience, s.wake)
	go s.runServer(ctx, s.launch, m, s.greeting.of(m))
}

func (p *proxy) runServer(ctx context.Context, l *launch, m *message, client greeting) {
	caller, quiet := p.caller(m, client)
	exit, err := p.Broker.RunServer(ctx, p.Request, caller, launcher{proxy: p, attempt: l, quiet: quiet})
	quiet()
	p.post(func(s *session) { s.launchEnded(l, ending{exit, err}) })
	l.withdraw()
}

func (s *session) launchEnded(l *launch, end ending) {
	started := s.server() != nil
	switch {
	case s.launch != l: // it was withdrawn or revoked
	case started || len(s.Secrets) == 0:
		s.end = &end
	default:
		// One refusal answers all that it was asked for.
		s.launch, s.refusal, s.refusedAt = nil, end.err, time.Now()
		for _, m := range slices.Clone(s.queue) {
			s.fail(m, end.err)
		}
	}
}

// withdrawIfUnwanted takes back the prompt for a server that no request waits for any more.
func (s *session) withdrawIfUnwanted() {
	prompting := s.launch != nil && s.launch.server == nil && len(s.Secrets) > 0
	if prompting && !slices.ContainsFunc(s.queue, (*message).IsRequest) {
		s.launch.withdraw()
		s.launch = nil
	}
}

// A launcher starts the server once the broker has released its secrets.
type launcher struct {
	proxy   *proxy
	attempt *launch
	quiet   func()
}

// Start implements run.Launcher.
func (l launcher) Start(ctx context.Context, c run.Command, mask *redact.Set) (wait func() run.Exit, err error) {
	l.quiet()
	var pipes streams
	srv := &server{mask: mask, life: ctx}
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
		case <-time.After(lastWords): // a daemon that it left may hold the pipe
		}
		return exit
	}, nil
}

// streams are a server's input and output, and a way to wait for its end.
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
		go s.catchUp(l, srv, slices.Clone(s.setUp), s.listed)
		s.listed = map[string]listing{}
	}
}

// catchUp takes the server through what the client has been told already.
func (p *proxy) catchUp(l *launch, srv *server, setUp []*message, listed map[string]listing) {
	for _, m := range setUp {
		if m.ID != nil && m.Method != listenMethod {
			_, _ = p.askServer(srv.life, srv, m.Method, m.Fields.Get("params")) // if it failed, so will the client's next request
			continue
		}
		p.post(func(s *session) {
			if s.server() == srv && slices.Contains(s.setUp, m) {
				s.send(srv, m)
			}
		})
	}
	p.post(func(*session) { l.ready = true })
	p.correctLists(srv, listed)
}

// connect has a remote server look like a process. It ends only when its input or ctx does.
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
