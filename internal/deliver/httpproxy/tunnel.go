package httpproxy

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// A tunnelConn is a connection after CONNECT, with what was read ahead of it.
type tunnelConn struct {
	net.Conn
	reader io.Reader
	target string

	// These are for a tunnel to a bound host. carried holds each *bound that a request in it has used.
	carried sync.Map
	closed  func()
}

func (c *tunnelConn) Close() error {
	if c.closed != nil {
		c.closed()
	}
	return c.Conn.Close()
}

func (c *tunnelConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// closeWrite passes on the end of one direction, and leaves the other open.
func closeWrite(conn net.Conn) {
	if tunnel, ok := conn.(*tunnelConn); ok {
		conn = tunnel.Conn
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		_ = conn.Close()
	}
}

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		if tunnel, ok := secure.NetConn().(*tunnelConn); ok {
			return context.WithValue(ctx, tunnelKey{}, tunnel)
		}
	}
	return ctx
}

// tunnelOf returns the tunnel to a bound host that a request came through, or nil.
func tunnelOf(r *http.Request) *tunnelConn {
	tunnel, _ := r.Context().Value(tunnelKey{}).(*tunnelConn)
	return tunnel
}

// connect opens a tunnel. It reaches other hosts as choose says, and a bound one through the program's own proxy, if it has one.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, choose chooser, own *url.URL) {
	target := net.JoinHostPort(split(r.Host))
	var host net.Conn // stays nil if the proxy is to stand in for it
	var err error
	switch misplaced := p.secrets.find(func(s *bound) bool { return s.inHost(target) }); {
	case misplaced != nil:
		err = misplaced.misplaced("a host's name", "")
	case r.Header.Get(untouchedHeader) != "":
		host, err = p.upstream.dialUntouched(r.Context(), choose.via(target), target)
	case len(p.secrets.boundTo(target)) > 0:
		p.upstream.route(target, own)
	case p.upstream.outer.Covers(split(target)):
		host, err = dialVia(r.Context(), p.upstream.outer.via, target, nil)
	default:
		host, err = dialVia(r.Context(), choose.via(target), target, nil)
	}
	if err != nil {
		p.fail(w, r, err)
		return
	}
	if host != nil {
		defer host.Close()
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if r.Header.Get(quietHeader) == "" {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	client := &tunnelConn{Conn: conn, reader: io.MultiReader(strings.NewReader(string(ahead)), conn), target: target}
	if host == nil {
		p.closeOnRevoke(client)
		p.interceptor.handshake(client)
	} else {
		splice(p.life, client, host)
	}
}

// splice copies both ways, until both have ended or ctx has.
func splice(ctx context.Context, client *tunnelConn, host net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), host.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(host, client)
		closeWrite(host)
	})
	_, _ = io.Copy(client.Conn, host)
	closeWrite(client)
	sending.Wait()
}
