// Package httpproxy lets a command use a secret that it never holds.
//
// The command gets a placeholder and a proxy. For the hosts that a secret is bound
// to, the proxy ends TLS with a CA made for this run, puts the value into the
// request's headers, sends it on over TLS that it has verified, and masks the
// response. Every other host is tunnelled untouched.
package httpproxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keygrant/internal/deliver/advice"
	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
)

const (
	maxNotes   = 5
	maxAudited = 100
	// anySecret stands for a name in advice that is about no secret in particular.
	anySecret = "NAME"
)

// A Secret is a value, and where it may go.
type Secret struct {
	Name, Value string
	Hosts       []string
	// CA holds PEM certificates to trust for those hosts, besides the system's.
	CA string
	// Query lets the value go into a query string too.
	Query bool
	// Body lets it go into a form or JSON body.
	Body bool
	// Allow and ReadOnly limit the requests that it is used for. See package limits.
	Allow    []string
	ReadOnly bool
	// Named is set if the command asked for it by name, rather than getting it with the rest of a project's.
	Named bool
	// AllowRaw is set if a command may ask for the value itself.
	AllowRaw bool
}

// Config is what a Proxy is started with.
type Config struct {
	Secrets []Secret
	// Env is the command's environment, which may name a proxy to go through.
	Env map[string]string
	// Notice brings the leases up to date.
	Notice func()
	// Lease returns a context that ends when a secret is revoked, or life ends.
	Lease func(life context.Context, name string) context.Context
	// Neighbours, if set, are the other secrets that are bound to the same hosts.
	Neighbours *redact.Fingerprints
	// EndAccess, if set, revokes a secret of which a reply held a part.
	EndAccess func(name string)
	// Refused records a request that was stopped.
	Refused func(why string)
	// Requested, if set, records the requests to bound hosts, in lines such as "3 GET example.com/a".
	Requested func(lines []string)
}

type bound struct {
	Secret
	placeholder string
	limits      limits.Limits
	// kind is zero unless it is a well-known key.
	kind keyshape.Kind
	// signsOnly is set for an AWS secret key.
	signsOnly bool
	// lease ends when it may no longer be sent, and with it the streams that it opened.
	lease context.Context
}

// A Proxy serves one run of one command.
type Proxy struct {
	Config
	secrets []*bound
	// mask hides the values in whatever comes back. whole hides them in the proxy's own words, which quote the command's.
	mask, whole *redact.Set
	// Token is what a client must present. Whoever learns it can use the secrets while the command runs.
	Token   string
	address string

	ca        *authority
	proxyFor  chooser
	outer     outerProxy
	life      context.Context
	stop      context.CancelFunc
	decrypted *connListener
	tally     tally
	// rejected is set once the command's output has shown that some key was turned down.
	rejected atomic.Bool

	// handshakes is held for reading by each TLS handshake with the command.
	handshakes sync.RWMutex

	mu         sync.Mutex
	transports map[string]*http.Transport
	tunnels    map[*tunnelConn]bool
	sent       map[string]bool
	visits     map[string]visit
	// vias holds, for each bound host, the proxy of its own that the latest program to connect has.
	vias     map[string]*url.URL
	notes    []string
	refusals int
	// unreached is why a host last could not be reached, which its client saw only as a closed connection.
	unreached string
}

// Start starts a proxy on loopback. The caller must close it.
func Start(config Config) (*Proxy, error) {
	p := &Proxy{Config: config, Token: rand.Text(), proxyFor: proxyChooser(config.Env), outer: outerOf(config.Env)}
	p.visits, p.vias = map[string]visit{}, map[string]*url.URL{}
	p.transports, p.tunnels, p.sent = map[string]*http.Transport{}, map[*tunnelConn]bool{}, map[string]bool{}
	for _, s := range config.Secrets {
		b, err := bind(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
		p.secrets = append(p.secrets, b)
	}
	p.tally.report = p.reportRequests
	p.makeMasks()
	var err error
	p.ca, err = newAuthority()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the proxy for host-bound secrets: %w", err)
	}
	p.life, p.stop = context.WithCancel(context.Background())
	for _, s := range p.secrets {
		s.lease = p.Lease(p.life, s.Name)
		context.AfterFunc(s.lease, func() { p.closeTunnels(s) })
	}
	p.address = listener.Addr().String()
	p.decrypted = &connListener{Listener: listener, conns: make(chan net.Conn), done: p.life.Done()}
	p.serve(listener, p.serveProxy)
	p.serve(p.decrypted, p.serveBound)
	return p, nil
}

func (p *Proxy) serve(listener net.Listener, handler http.HandlerFunc) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: silent,
		BaseContext: func(net.Listener) context.Context { return p.life }, ConnContext: withTunnel,
	}
	context.AfterFunc(p.life, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}

// silent takes the place of the standard logger, whose messages can quote a request.
var silent = log.New(io.Discard, "", 0)

// PlaceholderOf returns what the command gets in place of a secret.
func (p *Proxy) PlaceholderOf(name string) string {
	return p.secrets[slices.IndexFunc(p.secrets, func(s *bound) bool { return s.Name == name })].placeholder
}

// Close ends every connection, and returns what the command's user should be told.
func (p *Proxy) Close(failed bool) (notes []string) {
	// The command can exit before the handshake that it gave up has ended here, and been noted.
	defer time.AfterFunc(time.Second, p.stop).Stop()
	p.handshakes.Lock()
	defer p.handshakes.Unlock()
	p.stop()
	p.tally.flush()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
	if p.outer.transport != nil {
		p.outer.transport.CloseIdleConnections()
	}
	notes = slices.Clone(p.notes)
	for _, s := range p.secrets {
		if why := p.whyUnsent(s, failed); why != "" && len(notes) < maxNotes {
			notes = append(notes, why)
		}
	}
	if why := p.whyRejected(); why != "" && len(notes) == 0 {
		notes = append(notes, why)
	}
	if failed && p.unreached != "" && !slices.Contains(notes, p.unreached) {
		notes = append(notes, "the command's HTTPS goes through keygrant's proxy, which could not connect: "+p.unreached)
	}
	return notes
}

// rawAdvice says how to get the value of one secret, or of any if name is anySecret.
func (p *Proxy) rawAdvice(name string) string {
	barred := slices.ContainsFunc(p.secrets, func(s *bound) bool { return !s.AllowRaw && (s.Name == name || name == anySecret) })
	return advice.Raw(name, !barred)
}

func (s *bound) rawAdvice() string { return advice.Raw(s.Name, s.AllowRaw) }

func (p *Proxy) note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.notes) < maxNotes && !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

// scrub makes text from a request or an error fit to be shown and logged.
func (p *Proxy) scrub(text string) string {
	for _, s := range p.secrets {
		text = strings.NewReplacer(s.placeholder, "("+s.Name+")", strings.ToLower(s.placeholder), "("+s.Name+")").Replace(text)
	}
	return fmt.Sprintf("%.600s", p.whole.String(text))
}

// A refusal is a request that the proxy will not pass on.
type refusal string

func (r refusal) Error() string { return string(r) }

// fail answers a request that went no further, and tells the user why.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, text := http.StatusBadGateway, p.scrub(err.Error())
	if why, refused := errors.AsType[refusal](err); refused {
		status, text = http.StatusForbidden, p.scrub("refused: "+string(why))
		p.mu.Lock()
		p.refusals++
		audited := p.refusals <= maxAudited
		p.mu.Unlock()
		if audited {
			p.Refused(text)
		}
		p.note(text)
	} else if r.Context().Err() == nil && targetOf(r.Context()) != "" {
		p.note(text)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		p.mu.Lock()
		p.unreached = text
		p.mu.Unlock()
		// A client would take any answer for the host's own, and stop waiting for it to come up.
		panic(http.ErrAbortHandler)
	}
	http.Error(w, "keygrant: "+text, status)
}

// serveProxy takes what the command sends to the proxy itself.
func (p *Proxy) serveProxy(w http.ResponseWriter, r *http.Request) {
	_, given, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	if subtle.ConstantTimeCompare([]byte(given), []byte(base64.StdEncoding.EncodeToString([]byte("keygrant:"+p.Token)))) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="keygrant"`)
		http.Error(w, "keygrant: this proxy serves one command, which has its token", http.StatusProxyAuthRequired)
		return
	}
	if r.Method == http.MethodConnect {
		p.connect(w, r, p.proxyFor, viaOf(r))
	} else {
		p.servePlain(w, r)
	}
}
