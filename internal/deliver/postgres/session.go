package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"
)

const cancelTimeout = 5 * time.Second

// A session is a server connection that has logged in.
type session struct {
	*serverConn
	greeting, key []byte
}

// serve handles one connection to the listener for the host at index first.
func (p *Proxy) serve(socket net.Conn, first int) {
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(loginTimeout))
	c := &clientConn{Conn: socket}
	s, err := p.startSession(c, first)
	if body, ok := errors.AsType[fatalError](err); ok {
		_ = send(c, kindError, body)
	}
	if s == nil {
		return
	}
	p.sessions.Store(string(s.key), s)
	defer p.sessions.Delete(string(s.key))
	if _, err := c.Write(append(message{kindAuthentication, encodeInt32(authOK)}.bytes(), s.greeting...)); err == nil {
		_ = socket.SetDeadline(time.Time{})
		_ = s.SetDeadline(time.Time{})
		relay(p.lease, c.Conn, s.Conn)
	}
	_ = socket.Close()
	_ = s.socket.Close()
	if p.revoked() {
		p.note(p.secret.Name + " was revoked, so its open connections were closed")
		p.cancel(s) // a server finishes its query before it notices that nobody waits
	}
}

// startSession authenticates the client and logs in to the server. For a cancel request it returns nil and no error.
func (p *Proxy) startSession(c *clientConn, first int) (*session, error) {
	socket := c.Conn
	defer context.AfterFunc(p.life, func() { _ = socket.Close() })()
	code, rest, err := p.readStartup(c)
	if err != nil {
		return nil, err
	}
	if code == cancelRequest {
		if s, ok := p.sessions.Load(string(rest)); ok {
			p.cancel(s.(*session))
		}
		return nil, nil
	}
	if err := p.authenticateClient(c, code, rest); err != nil {
		return nil, err
	}
	p.config.Leases.Poll()
	s, err := p.connect(c, first)
	if err != nil && p.revoked() {
		return nil, p.refuse("28000", p.secret.Name+" was revoked, so it opens no more connections")
	}
	return s, err
}

// connect logs in to the first reachable host, starting at index first. It tries the others itself, because some
// clients do not after an error from the listener.
func (p *Proxy) connect(c *clientConn, first int) (*session, error) {
	var reasons []string
	advice := ""
	for _, host := range slices.Concat(p.target.hosts[first:], p.target.hosts[:first]) {
		l, err := p.dial(p.lease, host, host)
		if err == nil {
			return p.logIn(c, l)
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", host, err))
		if failed := new(net.OpError); !errors.As(err, &failed) || failed.Op != "dial" {
			advice = ". Otherwise the command needs the raw value: " + p.rawAdvice()
		}
	}
	if p.lease.Err() != nil {
		return nil, p.lease.Err()
	}
	return nil, p.refuse("08001", p.secret.Name+" was not sent to "+strings.Join(reasons, "; nor to ")+advice)
}

func (p *Proxy) logIn(c *clientConn, l *serverConn) (s *session, err error) {
	defer context.AfterFunc(p.lease, func() { _ = l.socket.Close() })()
	in := &login{target: p.target, name: p.secret.Name, serverConn: l, scram: p.scram}
	s = &session{serverConn: l}
	if err = in.authenticate(c.parameters); err == nil {
		s.greeting, s.key, err = in.greeting()
	}
	if err == nil {
		p.recordLogin(l.host, c.database)
		return s, nil
	}
	_ = l.socket.Close()
	var own fatalError
	switch {
	case p.lease.Err() != nil:
		return nil, p.lease.Err()
	case !errors.As(err, &own):
		return nil, p.refuse("08001", fmt.Sprintf("%s could not log in to %s: %v. Otherwise the command needs the raw value: %s",
			p.secret.Name, l.host, err, p.rawAdvice()))
	case own.field("C") == "28P01":
		p.report(fmt.Sprintf("%s refused the user or password that is stored in %s: the user can replace it with `keygrant set %[2]s`",
			l.host, p.secret.Name))
	}
	return nil, own
}

// cancel sends a cancel request to the session's own IP address, since its name may have several. The protocol has no reply.
func (p *Proxy) cancel(s *session) {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	l, err := p.dial(ctx, s.host, s.RemoteAddr().String())
	if err != nil {
		return
	}
	defer l.socket.Close()
	_ = l.SetDeadline(time.Now().Add(cancelTimeout))
	if _, err := l.Write(packet(encodeInt32(cancelRequest), s.key)); err == nil {
		_, _ = io.Copy(io.Discard, l) // the client takes the end of its connection to mean that the server has acted
	}
}
