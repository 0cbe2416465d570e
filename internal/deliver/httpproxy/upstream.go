package httpproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"keygrant/internal/deliver/certs"
)

// An upstream connects to hosts as the command would have: directly, or through
// the proxy that the program or its environment names. That proxy sees only TLS.
type upstream struct {
	secrets  bindings
	proxyFor chooser
	outer    outerProxy
	// plain is for requests without TLS, and toOuter for those that the outer proxy is to swap.
	plain, toOuter *http.Transport

	mu         sync.Mutex
	transports map[string]*http.Transport
	// vias holds, for each bound host, the proxy of its own that the latest program to connect has.
	vias map[string]*url.URL
}

func newUpstream(env map[string]string, secrets bindings) *upstream {
	u := &upstream{secrets: secrets, proxyFor: proxyChooser(env), outer: outerOf(env), plain: newTransport(direct, nil, false)}
	u.plain.Proxy = func(r *http.Request) (*url.URL, error) { return u.proxyFor(r.URL) }
	u.transports, u.vias = map[string]*http.Transport{}, map[string]*url.URL{}
	u.toOuter = u.outer.newTransport()
	return u
}

func newTransport(dial func(context.Context, string, string) (net.Conn, error), secure *tls.Config, http2 bool) *http.Transport {
	return &http.Transport{
		DialContext: dial, TLSClientConfig: secure, DisableCompression: true, ForceAttemptHTTP2: http2,
		MaxIdleConnsPerHost: 128, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: dialPatience, ExpectContinueTimeout: time.Second,
	}
}

// route has a bound host reached through a program's own proxy, or as the environment says if via is nil.
func (u *upstream) route(target string, via *url.URL) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.vias, target)
	if via != nil && len(u.vias) < maxAudited {
		u.vias[target] = via
	}
}

func (u *upstream) dialBound(ctx context.Context, _, address string) (net.Conn, error) {
	u.mu.Lock()
	via := u.vias[address]
	u.mu.Unlock()
	return u.dialUntouched(ctx, cmp.Or(via, u.proxyFor.via(address)), address)
}

// dialUntouched reaches the host itself, even if an outer command's proxy would stand in for it.
func (u *upstream) dialUntouched(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	header := http.Header{}
	if u.outer.via != nil {
		header.Set(untouchedHeader, "1")
	}
	return dialVia(ctx, via, address, header)
}

func (u *upstream) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, transport := range u.transports {
		transport.CloseIdleConnections()
	}
	u.plain.CloseIdleConnections()
	u.toOuter.CloseIdleConnections()
}

// rootsOf returns the system's roots with the secrets' own. keygrant has dropped
// SSL_CERT_FILE and SSL_CERT_DIR from its environment, so a caller cannot add to them.
func rootsOf(secrets ...*bound) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, s := range secrets {
		roots.AppendCertsFromPEM([]byte(s.CA))
	}
	return roots
}

// transport returns connections that every one of the carried secrets trusts, so
// that one secret's CA never vouches for another's. They offer HTTP/2 only if the
// client speaks it, so that the host answers as it would have answered the client.
func (u *upstream) transport(target string, carried bindings, http2 bool) *http.Transport {
	key := strconv.FormatBool(http2) + " " + target
	for _, s := range carried {
		key += " " + s.Name
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.transports[key] == nil {
		secure := &tls.Config{RootCAs: rootsOf(u.secrets.boundTo(target)...), VerifyConnection: carried.verifyForEach}
		u.transports[key] = newTransport(u.dialBound, secure, http2)
	}
	return u.transports[key]
}

// verifyForEach comes after the usual check, which has matched the host's name.
func (all bindings) verifyForEach(state tls.ConnectionState) error {
	for _, s := range all {
		if err := certs.Verify(state.PeerCertificates, rootsOf(s), ""); err != nil {
			return &tls.CertificateVerificationError{Err: err}
		}
	}
	return nil
}
