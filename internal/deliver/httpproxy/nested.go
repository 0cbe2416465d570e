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

// An outerProxy is the proxy of an enclosing keygrant command. It is known only from the environment, which can be
// forged, so it never gets this proxy's values.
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

// keyIn returns the name of an outer secret that is bound to target and whose placeholder is in r, or "".
func (o outerProxy) keyIn(r *http.Request, target string) string {
	for _, key := range o.Keys {
		if s := (&boundSecret{placeholder: key.Placeholder}); key.Covers(splitHostPort(target)) && s.inHead(r) {
			return key.Name
		}
	}
	return ""
}

// serveOuter forwards a request unchanged to the outer proxy, which injects its own value.
func (f *forwarder) serveOuter(w http.ResponseWriter, r *http.Request, name string) {
	if s := f.secrets.find(func(s *boundSecret) bool { return s.inHead(r) }); s != nil {
		f.fail(w, r, refuse("a request to %s carried both %s and %s, which an outer keygrant command holds. Ask for both in one command",
			tunnelOf(r).target, s.Name, name))
		return
	}
	f.forward(w, r, &httputil.ReverseProxy{Transport: f.upstream.toOuter, FlushInterval: -1})
}
