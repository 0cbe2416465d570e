// Package httpproxy lets a command use a secret that it never holds.
//
// The command gets a placeholder and a proxy. For the hosts that a secret is bound
// to, the proxy ends TLS with a CA made for this run, puts the value into the
// request's headers, sends it on over TLS that it has verified, and masks the
// response. Every other host is tunnelled untouched.
//
// A request goes one way: the Proxy opens a tunnel (tunnel.go), an exchange admits the request
// (admit.go) and sends it (exchange.go) over a connection of the upstream, and the masker
// checks the response (response.go). Each tells the reporter what the user should know.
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

// Config is what a Proxy is started with.
type Config struct {
	Secrets []Secret
	// Env is the command's environment, which may name a proxy to go through.
	Env map[string]string
	// Leases say how long each secret may be used. A Sender needs none.
	Leases lease.Table
	// Neighbours, if set, are the other secrets that are bound to the same hosts.
	Neighbours *redact.Fingerprints
	// Log, if set, gets each request that was stopped, and those to bound hosts in lines such as "3 GET example.com/a".
	Log audit.Recorder
}

func (c Config) neighbours() *redact.Fingerprints {
	return cmp.Or(c.Neighbours, redact.NewFingerprints(nil))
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
	secrets, err := bindAll(config.Secrets)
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
		Handler: p.passingHalfClose(handler), ReadHeaderTimeout: time.Minute, ErrorLog: silent,
		BaseContext: func(net.Listener) context.Context { return p.life }, ConnContext: withTunnel,
	}
	context.AfterFunc(p.life, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}

// silent takes the place of the standard logger, whose messages can quote a request.
var silent = log.New(io.Discard, "", 0)

// serveProxy takes what the command sends to the proxy itself.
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
// Whoever comes in still needs a placeholder to use a secret. Other hosts are reached
// as env says, and never through the command's own proxy, whose password that would lend.
func (p *Proxy) listenWithoutAuth(env map[string]string) (port string, err error) {
	listener, err := listen()
	if err != nil {
		return "", fmt.Errorf("starting the proxy for Java programs: %w", err)
	}
	choose, address := proxyChooser(env), listener.Addr().String()
	p.serve(listener, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || isAnotherUsers(r.RemoteAddr, address) {
			http.Error(w, "keygrant: this proxy serves one command's HTTPS", http.StatusForbidden)
			return
		}
		p.connect(w, r, choose, choose.via(r.Host))
	})
	_, port = split(address)
	return port, nil
}

// PlaceholderOf returns what the command gets in place of a secret.
func (p *Proxy) PlaceholderOf(name string) string {
	return p.secrets.find(func(s *bound) bool { return s.Name == name }).placeholder
}

// Watch is to be shown the command and its output, for signs that a placeholder did not do.
func (p *Proxy) Watch(text []byte) { p.report.watch(text) }

// Close ends every connection, and returns what the command's user should be told.
func (p *Proxy) Close(failed bool) (notes []string) {
	// The command can exit before the handshake that it gave up has ended here, and been noted.
	defer time.AfterFunc(time.Second, p.stop).Stop()
	p.interceptor.handshakes.Lock()
	defer p.interceptor.handshakes.Unlock()
	p.stop()
	p.upstream.close()
	return p.report.finish(failed)
}

// Environment returns the variables that send a command through the proxy and
// have it trust the proxy's CA, as well as all that it trusted before. write
// stores a file for the command, and returns its path.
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
