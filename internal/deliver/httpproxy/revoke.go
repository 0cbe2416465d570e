package httpproxy

import (
	"context"
	"net/http"
)

// onRevoke calls revoked for each of the secrets whose lease ends, until stop is called.
func (all boundSecrets) onRevoke(revoked func(*boundSecret)) (stop func()) {
	var stops []func() bool
	for _, s := range all {
		stops = append(stops, context.AfterFunc(s.lease, func() { revoked(s) }))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// closeOnRevoke closes a tunnel when a secret for its host is revoked, even if the tunnel never used that secret: it
// may be using a cookie or a ticket that was obtained with it. A tunnel that an active secret uses stays open, and
// untilRevoked ends its requests one by one.
func (f *forwarder) closeOnRevoke(c *tunnelConn) {
	f.leases.Poll() // after an earlier revocation, keep the tunnel and refuse its requests with a reason
	c.closed = f.secrets.boundTo(c.target).filter((*boundSecret).isActive).onRevoke(func(s *boundSecret) {
		for other := range c.used.Range {
			if other.(*boundSecret).isActive() {
				return
			}
		}
		f.noteRevoked(s)
		_ = c.Conn.Close()
	})
}

// untilRevoked returns r with a context that ends when any of used is revoked. Call done after serving r.
func (f *forwarder) untilRevoked(r *http.Request, used boundSecrets) (_ *http.Request, done func()) {
	tunnel := tunnelOf(r)
	for _, s := range used {
		tunnel.used.LoadOrStore(s, true)
	}
	open, cut := context.WithCancel(r.Context())
	stop := used.onRevoke(func(s *boundSecret) {
		f.noteRevoked(s)
		if r.ProtoMajor == 1 {
			_ = tunnel.Close() // nothing else interrupts a wait for the command to send or read more
		}
		cut()
	})
	return r.WithContext(open), func() {
		stop()
		cut()
	}
}

func (f *forwarder) noteRevoked(s *boundSecret) {
	if f.life.Err() == nil {
		f.report.notef("%s was revoked, so its open connections were closed", s.Name)
	}
}
