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
	secrets  boundSecrets
	proxyFor proxySelector
	outer    outerProxy
	// plain is for requests without TLS, and toOuter for those that use a secret of the outer proxy.
	plain, toOuter *http.Transport

	mu         sync.Mutex
	transports map[string]*http.Transport
	// vias has, for each bound host, the upstream proxy of the last program that connected to it.
	vias map[string]*url.URL
}

func newUpstream(env map[string]string, secrets boundSecrets) *upstream {
	u := &upstream{secrets: secrets, proxyFor: newProxySelector(env), outer: outerOf(env), plain: newTransport(dialDirect, nil, false)}
	u.plain.Proxy = func(r *http.Request) (*url.URL, error) { return u.proxyFor(r.URL) }
	u.transports, u.vias = map[string]*http.Transport{}, map[string]*url.URL{}
	u.toOuter = u.outer.newTransport()
	return u
}

func newTransport(dial func(context.Context, string, string) (net.Conn, error), secure *tls.Config, http2 bool) *http.Transport {
	return &http.Transport{
		DialContext: dial, TLSClientConfig: secure, DisableCompression: true, ForceAttemptHTTP2: http2,
		MaxIdleConnsPerHost: 128, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: time.Second,
	}
}

// route sets the upstream proxy for a bound host. If via is nil, the environment decides.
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
	return u.dialPassthrough(ctx, cmp.Or(via, u.proxyFor.via(address)), address)
}

// dialPassthrough connects to the real host, even if an outer command's proxy would intercept it.
func (u *upstream) dialPassthrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	header := http.Header{}
	if u.outer.via != nil {
		header.Set(passthroughHeader, "1")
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

// rootsOf returns the system's roots plus the secrets' CAs. keygrant unsets SSL_CERT_FILE and SSL_CERT_DIR at startup,
// so a caller cannot add roots.
func rootsOf(secrets ...*boundSecret) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, s := range secrets {
		roots.AppendCertsFromPEM([]byte(s.CA))
	}
	return roots
}

// transport returns a transport that verifies the host for each used secret separately, so that one secret's CA is
// never trusted for another. It offers HTTP/2 only if the client uses it, so that the host answers as it would answer
// the client.
func (u *upstream) transport(target string, used boundSecrets, http2 bool) *http.Transport {
	key := strconv.FormatBool(http2) + " " + target
	for _, s := range used {
		key += " " + s.Name
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.transports[key] == nil {
		secure := &tls.Config{RootCAs: rootsOf(u.secrets.boundTo(target)...), VerifyConnection: used.verifyForEach}
		u.transports[key] = newTransport(u.dialBound, secure, http2)
	}
	return u.transports[key]
}

// verifyForEach verifies the chain against each secret's roots. The standard verification has already checked the host name.
func (all boundSecrets) verifyForEach(state tls.ConnectionState) error {
	for _, s := range all {
		if err := certs.Verify(state.PeerCertificates, rootsOf(s), ""); err != nil {
			return &tls.CertificateVerificationError{Err: err}
		}
	}
	return nil
}
