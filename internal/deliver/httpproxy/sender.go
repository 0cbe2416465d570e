package httpproxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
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
		return refuse("%s goes only to %s. The user can add this server with `keygrant set %[1]s --keep --host %[2]s,%s`",
			s.Name, strings.Join(s.Hosts, ","), r.Host)
	}
	return s.checkLimits(r)
}

// A Sender sends keygrant's own requests to one host, each of which holds the values
// of all its secrets already. They are checked, verified and counted as a command's are.
type Sender struct {
	secrets   bindings
	report    *reporter
	target    string
	transport *http.Transport
}

// NewSender returns a Sender to a host and port, which must be loopback's if plain is set.
// A secret that has no Hosts may go there, on the word of the system's roots.
func NewSender(config Config, target string, plain bool) (*Sender, error) {
	secrets, err := bindAll(config.Secrets)
	if err != nil {
		return nil, err
	}
	transport := newTransport(dialLoopback, nil, false)
	if !plain {
		transport = newUpstream(config.Env, secrets).transport(target, secrets, true)
		transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // a laptop wakes with connections that are dead
	}
	return &Sender{secrets, newReporter(config, secrets), target, transport}, nil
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
	text, _ := s.report.failure(r.Host, err)
	return nil, errors.New(text)
}

func (s *Sender) send(r *http.Request) (*http.Response, error) {
	restricted := s.secrets.where(func(b *bound) bool { return b.Hosts != nil })
	for _, b := range restricted {
		if err := b.permits(r); err != nil {
			return nil, err
		}
	}
	if len(restricted) == len(s.secrets) && len(restricted) > 0 { // an unbound one may be in the path
		s.report.requests.add(r, s.target)
	}
	askForReadable(r)
	return s.transport.RoundTrip(r)
}

// Close reports the last requests, and ends the connections that are idle.
func (s *Sender) Close() {
	s.report.requests.flush()
	s.transport.CloseIdleConnections()
}
