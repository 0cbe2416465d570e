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

// CheckRequest returns an error if the secret may not be sent with an HTTPS request.
func (s Secret) CheckRequest(r *http.Request) error {
	b, err := newBoundSecret(s)
	if err != nil {
		return err
	}
	return b.checkRequest(r)
}

func (s *boundSecret) checkRequest(r *http.Request) error {
	if s.signsOnly {
		return s.signingKeyError(r.Host)
	}
	if !s.allowsHost(r.Host) {
		return refuse("%s goes only to %s. The user can add this server with `keygrant set %[1]s --keep --host %[2]s,%s`",
			s.Name, strings.Join(s.Hosts, ","), r.Host)
	}
	return s.checkLimits(r)
}

// A Sender sends keygrant's own requests to one host. They already contain the values of all its secrets. It checks
// limits, verifies TLS and logs requests as a Proxy does.
type Sender struct {
	secrets   boundSecrets
	report    *reporter
	target    string
	transport *http.Transport
}

// NewSender returns a Sender for target, a host and port. If plain is set it uses no TLS, and target must be on
// loopback. A secret with no Hosts is not bound, and may be sent to any target that the system's roots verify.
func NewSender(config Config, target string, plain bool) (*Sender, error) {
	secrets, err := newBoundSecrets(config.Secrets)
	if err != nil {
		return nil, err
	}
	transport := newTransport(dialLoopback, nil, false)
	if !plain {
		transport = newUpstream(config.Env, secrets).transport(target, secrets, true)
		transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // finds dead connections after a laptop wakes
	}
	return &Sender{secrets, newReporter(config, secrets), target, transport}, nil
}

// dialLoopback connects to address, and fails unless the connection really is on loopback.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialDirect(ctx, network, address)
	if err == nil && !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		_ = conn.Close()
		return nil, fmt.Errorf("%s is not this machine, so nothing is sent to it without TLS", address)
	}
	return conn, err
}

// RoundTrip sends r. It follows no redirect, and its errors contain no value.
func (s *Sender) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.send(r)
	if err == nil {
		return response, nil
	}
	text, _ := s.report.failure(r.Host, err)
	return nil, errors.New(text)
}

func (s *Sender) send(r *http.Request) (*http.Response, error) {
	restricted := s.secrets.filter(func(b *boundSecret) bool { return b.Hosts != nil })
	for _, b := range restricted {
		if err := b.checkRequest(r); err != nil {
			return nil, err
		}
	}
	if len(restricted) == len(s.secrets) && len(restricted) > 0 { // an unbound one may be in the path
		s.report.requests.add(r, s.target)
	}
	disableCompression(r)
	return s.transport.RoundTrip(r)
}

// Close reports the last requests, and ends the connections that are idle.
func (s *Sender) Close() {
	s.report.requests.flush()
	s.transport.CloseIdleConnections()
}
