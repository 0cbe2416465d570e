// Package httpproxy lets a command use a secret that it never holds.
//
// The command gets a placeholder and a proxy. For a bound host, the proxy terminates TLS with a CA made for this run,
// injects the value into the request, sends it over verified TLS, and masks the response. Connections to other hosts
// are tunnelled unchanged.
//
// The Proxy opens a tunnel (tunnel.go) and the interceptor decrypts it (intercept.go). An exchange validates each
// request (validate.go) and sends it (exchange.go) through the upstream. The masker checks the response (response.go).
// The reporter collects notes for the user.
package httpproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"keygrant/internal/audit"
	"keygrant/internal/deliver/certs"
	"keygrant/internal/deliver/clients"
	"keygrant/internal/deliver/lease"
	"keygrant/internal/redact"
)

// Config configures a Proxy or a Sender.
type Config struct {
	Secrets []Secret
	// Env is the command's environment, which may name a proxy to go through.
	Env map[string]string
	// Leases end when a secret is revoked. A Sender needs none.
	Leases lease.Table
	// SameHostSecrets, if set, are the other secrets that are bound to the same hosts. They are masked too.
	SameHostSecrets *redact.Fingerprints
	// Log, if set, gets each refused request, and a summary of the requests to bound hosts, such as "3 GET example.com/a".
	Log audit.Recorder
}

func (c Config) sameHostSecrets() *redact.Fingerprints {
	return cmp.Or(c.SameHostSecrets, redact.NewFingerprints(nil))
}

// A Proxy serves one run of one command. It authenticates clients and opens their tunnels.
type Proxy struct {
	// Token is what a client must present. Whoever learns it can use the secrets while the command runs.
	Token   string
	address string
	env     map[string]string
	stop    context.CancelFunc

	*forwarder
	interceptor *interceptor
}

// Start starts a proxy on loopback. The caller must close it.
func Start(config Config) (*Proxy, error) {
	secrets, err := newBoundSecrets(config.Secrets)
	if err != nil {
		return nil, err
	}
	ca, err := certs.NewCA()
	if err != nil {
		return nil, err
	}
	listener, err := listen()
	if err != nil {
		return nil, fmt.Errorf("starting the proxy for host-bound secrets: %w", err)
	}
	life, stop := context.WithCancel(context.Background())
	for _, s := range secrets {
		s.lease = config.Leases.For(life, s.Name)
	}
	report := newReporter(config, secrets)
	p := &Proxy{Token: rand.Text(), address: listener.Addr().String(), env: config.Env, stop: stop}
	p.forwarder = &forwarder{life, secrets, config.Leases, newUpstream(config.Env, secrets), newMasker(config, report), report}
	p.interceptor = &interceptor{Listener: listener, life: life, ca: ca, report: report, conns: make(chan net.Conn)}
	p.serve(listener, p.serveProxy)
	p.serve(p.interceptor, p.serveTunnelled)
	return p, nil
}

func listen() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
}

func (p *Proxy) serve(listener net.Listener, handler http.HandlerFunc) {
	server := &http.Server{
		Handler: p.withHalfClose(handler), ReadHeaderTimeout: time.Minute, ErrorLog: discardLog,
		BaseContext: func(net.Listener) context.Context { return p.life }, ConnContext: withTunnel,
	}
	context.AfterFunc(p.life, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}

// discardLog replaces the standard logger, whose messages can quote a request.
var discardLog = log.New(io.Discard, "", 0)

// serveProxy checks the token, and handles a CONNECT or a request without TLS.
func (p *Proxy) serveProxy(w http.ResponseWriter, r *http.Request) {
	_, given, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	switch {
	case subtle.ConstantTimeCompare([]byte(given), []byte(encodeBasic("keygrant:"+p.Token))) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="keygrant"`)
		http.Error(w, "keygrant: this proxy serves one command, which has its token", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		p.connect(w, r, p.upstream.proxyFor, viaOf(r))
	default:
		p.servePlain(w, r)
	}
}

// listenWithoutAuth listens for JVMs, which cannot be given the token, and returns the port.
//
// A client still needs a placeholder to use a secret. Other hosts are reached as env says. They are never reached
// through the command's own upstream proxy, whose password any client could then use.
func (p *Proxy) listenWithoutAuth(env map[string]string) (port string, err error) {
	listener, err := listen()
	if err != nil {
		return "", fmt.Errorf("starting the proxy for Java programs: %w", err)
	}
	selectProxy, address := newProxySelector(env), listener.Addr().String()
	p.serve(listener, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || isOtherUser(r.RemoteAddr, address) {
			http.Error(w, "keygrant: this proxy serves one command's HTTPS", http.StatusForbidden)
			return
		}
		p.connect(w, r, selectProxy, selectProxy.via(r.Host))
	})
	_, port = splitHostPort(address)
	return port, nil
}

// PlaceholderOf returns what the command gets in place of a secret.
func (p *Proxy) PlaceholderOf(name string) string {
	return p.secrets.find(func(s *boundSecret) bool { return s.Name == name }).placeholder
}

// Watch scans the command line or its output for signs that a placeholder did not work. Close reports them.
func (p *Proxy) Watch(text []byte) { p.report.watch(text) }

// Close ends every connection, and returns notes for the user. failed says whether the command failed.
func (p *Proxy) Close(failed bool) (notes []string) {
	// A command can exit before its failed handshake has been noted here, so wait up to a second for that.
	defer time.AfterFunc(time.Second, p.stop).Stop()
	p.interceptor.handshakes.Lock()
	defer p.interceptor.handshakes.Unlock()
	p.stop()
	p.upstream.close()
	return p.report.finish(failed)
}

// Environment returns the variables that send a command through the proxy, and add the proxy's CA to its trusted
// roots. write stores a file for the command, and returns its path.
func (p *Proxy) Environment(write func(name string, data []byte) (string, error)) ([]string, error) {
	route := clients.Route{URL: "http://keygrant:" + p.Token + "@" + p.address, CA: string(certs.Encode(p.interceptor.ca.Leaf.Raw))}
	for _, s := range p.secrets {
		key := clients.Key{Name: s.Name, Placeholder: s.placeholder, Named: s.Named}
		for _, pattern := range s.Hosts {
			key.Hosts = append(key.Hosts, hostOf(pattern))
		}
		route.Keys = append(route.Keys, key)
	}
	setup := clients.Setup{
		Route: route.Inside(p.upstream.outer.Route), Env: p.env, Write: write, ListenWithoutAuth: p.listenWithoutAuth,
	}
	return setup.Variables()
}
