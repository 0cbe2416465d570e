package httpproxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"keygrant/internal/deliver/clients"
)

// An outerProxy serves the keygrant command that this one runs inside. Only the
// environment vouches for it, so it is never trusted with a value of this proxy's.
type outerProxy struct {
	clients.Route
	via *url.URL
}

func outerOf(env map[string]string) outerProxy {
	route := clients.Outer(env)
	via, err := url.Parse(route.URL)
	if err != nil || route.URL == "" {
		return outerProxy{}
	}
	return outerProxy{route, via}
}

func (o outerProxy) newTransport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(o.CA))
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return dialVia(ctx, o.via, address, nil)
	}
	return newTransport(dial, &tls.Config{RootCAs: roots}, true)
}

// keyIn returns the name of an outer secret for target whose placeholder a request carries, or "".
func (o outerProxy) keyIn(r *http.Request, target string) string {
	for _, key := range o.Keys {
		if s := (&bound{placeholder: key.Placeholder}); key.Covers(split(target)) && s.inHead(r) {
			return key.Name
		}
	}
	return ""
}

// serveOuter passes a request to the outer proxy as it is, for that to swap.
func (f *forwarder) serveOuter(w http.ResponseWriter, r *http.Request, name string) {
	if s := f.secrets.find(func(s *bound) bool { return s.inHead(r) }); s != nil {
		f.fail(w, r, refuse("a request to %s carried both %s and %s, which an outer keygrant command holds. Ask for both in one command",
			tunnelOf(r).target, s.Name, name))
		return
	}
	f.forward(w, r, &httputil.ReverseProxy{Transport: f.upstream.toOuter, FlushInterval: -1})
}
