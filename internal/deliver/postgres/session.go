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

const cancelPatience = 5 * time.Second

// A session is a link that has logged in.
type session struct {
	*link
	greeting, key []byte
}

// serve takes one connection to the listener that stands for the host at index first.
func (p *Proxy) serve(socket net.Conn, first int) {
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(loginPatience))
	c := &client{Conn: socket}
	s, err := p.begin(c, first)
	if body, ok := errors.AsType[fatal](err); ok {
		_ = send(c, kindError, body)
	}
	if s == nil {
		return
	}
	p.sessions.Store(string(s.key), s)
	defer p.sessions.Delete(string(s.key))
	if _, err := c.Write(append(message{kindAuthentication, number(authOK)}.bytes(), s.greeting...)); err == nil {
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

// begin returns no session for a request to cancel.
func (p *Proxy) begin(c *client, first int) (*session, error) {
	socket := c.Conn
	defer context.AfterFunc(p.life, func() { _ = socket.Close() })()
	code, rest, err := p.open(c)
	if err != nil {
		return nil, err
	}
	if code == cancelRequest {
		if s, ok := p.sessions.Load(string(rest)); ok {
			p.cancel(s.(*session))
		}
		return nil, nil
	}
	if err := p.admit(c, code, rest); err != nil {
		return nil, err
	}
	p.config.Leases.Poll()
	s, err := p.connect(c, first)
	if err != nil && p.revoked() {
		return nil, p.refuse("28000", p.secret.Name+" was revoked, so it opens no more connections")
	}
	return s, err
}

// connect goes on to the URL's other hosts while none can be reached, since
// not every client does so after an error from what it takes for a server.
func (p *Proxy) connect(c *client, first int) (*session, error) {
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

func (p *Proxy) logIn(c *client, l *link) (s *session, err error) {
	defer context.AfterFunc(p.lease, func() { _ = l.socket.Close() })()
	in := &login{target: p.target, name: p.secret.Name, link: l, scram: p.scram}
	s = &session{link: l}
	if err = in.authenticate(c.parameters); err == nil {
		s.greeting, s.key, err = in.greeting()
	}
	if err == nil {
		p.connected(l.host, c.database)
		return s, nil
	}
	_ = l.socket.Close()
	var own fatal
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

// cancel asks the very server that a session is on, whatever else its name stands for. The protocol has no reply.
func (p *Proxy) cancel(s *session) {
	ctx, stop := context.WithTimeout(context.Background(), cancelPatience)
	defer stop()
	l, err := p.dial(ctx, s.host, s.RemoteAddr().String())
	if err != nil {
		return
	}
	defer l.socket.Close()
	_ = l.SetDeadline(time.Now().Add(cancelPatience))
	if _, err := l.Write(packet(number(cancelRequest), s.key)); err == nil {
		_, _ = io.Copy(io.Discard, l) // the client takes the end of its connection to mean that the server has acted
	}
}
