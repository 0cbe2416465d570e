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

// A tunnelConn is a connection after CONNECT. reader includes the bytes that were already buffered.
type tunnelConn struct {
	net.Conn
	reader io.Reader
	target string

	// These are for a tunnel to a bound host. used has each *boundSecret that a request in it has used.
	used   sync.Map
	closed func()
}

func (c *tunnelConn) Close() error {
	if c.closed != nil {
		c.closed()
	}
	return c.Conn.Close()
}

func (c *tunnelConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// closeWrite closes the sending side of conn, or all of it if that is not possible.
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

// connect handles a CONNECT. It intercepts a bound host, which is reached through own, the program's own proxy, if
// that is set. Other hosts are reached as selectProxy says.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, selectProxy proxySelector, own *url.URL) {
	target := net.JoinHostPort(splitHostPort(r.Host))
	var host net.Conn // stays nil if the connection is intercepted
	var err error
	switch inName := p.secrets.find(func(s *boundSecret) bool { return s.inHost(target) }); {
	case inName != nil:
		err = inName.misplacedError("a host's name", "")
	case r.Header.Get(passthroughHeader) != "":
		host, err = p.upstream.dialPassthrough(r.Context(), selectProxy.via(target), target)
	case len(p.secrets.boundTo(target)) > 0:
		p.upstream.route(target, own)
	case p.upstream.outer.Covers(splitHostPort(target)):
		host, err = dialVia(r.Context(), p.upstream.outer.via, target, nil)
	default:
		host, err = dialVia(r.Context(), selectProxy.via(target), target, nil)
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
