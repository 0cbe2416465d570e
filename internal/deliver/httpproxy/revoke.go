package httpproxy

import (
	"context"
	"net/http"
)

// onRevoke calls revoked for each of the secrets whose lease ends, until stop is called.
func (all bindings) onRevoke(revoked func(*bound)) (stop func()) {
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

// closeOnRevoke closes a tunnel when a secret for its host is revoked. One that never carried
// it goes too, as it may be open on a cookie or a ticket that the secret got. Only one that
// another secret uses is left, and there each request ends by itself.
func (f *forwarder) closeOnRevoke(c *tunnelConn) {
	f.leases.Poll() // an older revocation must not close it, but have its requests refused with a reason
	c.closed = f.secrets.boundTo(c.target).where((*bound).isLive).onRevoke(func(s *bound) {
		for other := range c.carried.Range {
			if other.(*bound).isLive() {
				return
			}
		}
		f.noteCut(s)
		_ = c.Conn.Close()
	})
}

// untilRevoked returns r with a context that ends when a secret that it carries is revoked. Call done once it is served.
func (f *forwarder) untilRevoked(r *http.Request, carried bindings) (_ *http.Request, done func()) {
	tunnel := tunnelOf(r)
	for _, s := range carried {
		tunnel.carried.LoadOrStore(s, true)
	}
	open, cut := context.WithCancel(r.Context())
	stop := carried.onRevoke(func(s *bound) {
		f.noteCut(s)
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

func (f *forwarder) noteCut(s *bound) {
	if f.life.Err() == nil {
		f.report.notef("%s was revoked, so its open connections were closed", s.Name)
	}
}
