package httpproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Permits returns the reason that a request over TLS may not carry the secret, if there is one.
func (s Secret) Permits(r *http.Request) error {
	b, err := bind(s)
	if err != nil {
		return err
	}
	return b.permits(r)
}

func (s *bound) permits(r *http.Request) error {
	if s.signsOnly {
		return s.neverSent(r.Host)
	}
	if !s.goesTo(r.Host) {
		return refusal(fmt.Sprintf("%s goes only to %s. The user can add this server with `keygrant set %[1]s --keep --host %[2]s,%s`", s.Name, strings.Join(s.Hosts, ","), r.Host))
	}
	if err := s.limits.Check(r); err != nil {
		return s.overLimit(r, err)
	}
	return nil
}

// A Sender sends keygrant's own requests to one host, each of which holds the values
// of all its secrets already. They are checked, verified and counted as a command's are.
type Sender struct {
	// proxy never listens.
	proxy     *Proxy
	target    string
	transport *http.Transport
}

// NewSender returns a Sender to a host and port, which must be loopback's if plain is set.
// A secret that has no Hosts may go there, on the word of the system's roots.
func NewSender(config Config, target string, plain bool) (*Sender, error) {
	p := &Proxy{Config: config, proxyFor: proxyChooser(config.Env), outer: outerOf(config.Env), transports: map[string]*http.Transport{}}
	p.makeMasks()
	p.tally.report = p.reportRequests
	for _, s := range config.Secrets {
		b, err := bind(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
		p.secrets = append(p.secrets, b)
	}
	transport := &http.Transport{DialContext: dialLoopback, DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	if !plain {
		transport = p.transport(target, p.secrets, true)
		transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // a laptop wakes with connections that are dead
	}
	return &Sender{proxy: p, target: target, transport: transport}, nil
}

// dialLoopback does not take a resolver's word that a name means this machine.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := direct(ctx, network, address)
	if err == nil && !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		_ = conn.Close()
		return nil, fmt.Errorf("%s is not this machine, so nothing is sent to it without TLS", address)
	}
	return conn, err
}

// RoundTrip follows no redirect, and its errors hold no value.
func (s *Sender) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.send(r)
	if err == nil {
		return response, nil
	}
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		err = refusal(fmt.Sprintf("%s is not vouched for by the system's roots or the secret's --ca, so nothing was sent (%v)", r.Host, err))
	}
	p := s.proxy
	text := p.scrub(err.Error())
	if _, refused := errors.AsType[refusal](err); refused && p.Refused != nil {
		p.mu.Lock()
		p.refusals++
		audited := p.refusals <= maxAudited
		p.mu.Unlock()
		if audited {
			p.Refused("refused: " + text)
		}
	}
	return nil, errors.New(text)
}

func (s *Sender) send(r *http.Request) (*http.Response, error) {
	restricted := slices.DeleteFunc(slices.Clone(s.proxy.secrets), func(b *bound) bool { return b.Hosts == nil })
	for _, b := range restricted {
		if err := cmp.Or(b.permits(r), b.limits.Guard(r, func(why error) error { return b.overLimit(r, why) })); err != nil {
			return nil, err
		}
	}
	if len(restricted) == len(s.proxy.secrets) && len(restricted) > 0 { // an unbound one may be in the path
		s.proxy.tally.add(r, s.target)
	}
	askForReadable(r)
	return s.transport.RoundTrip(r)
}

// Close reports the last requests, and ends the connections that are idle.
func (s *Sender) Close() {
	s.proxy.tally.flush()
	s.transport.CloseIdleConnections()
}
