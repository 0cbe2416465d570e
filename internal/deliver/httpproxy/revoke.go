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
func (p *Proxy) closeOnRevoke(c *tunnelConn) {
	p.config.Leases.Notice() // an older revocation must not close it, but have its requests refused with a reason
	c.closed = p.secrets.boundTo(c.target).where((*bound).isLive).onRevoke(func(s *bound) {
		for other := range c.carried.Range {
			if other.(*bound).isLive() {
				return
			}
		}
		p.noteCut(s)
		_ = c.Conn.Close()
	})
}

// untilRevoked returns r with a context that ends when a secret that it carries is revoked. Call done once it is served.
func (p *Proxy) untilRevoked(r *http.Request, carried bindings) (_ *http.Request, done func()) {
	tunnel := tunnelOf(r)
	for _, s := range carried {
		tunnel.carried.LoadOrStore(s, true)
	}
	open, cut := context.WithCancel(r.Context())
	stop := carried.onRevoke(func(s *bound) {
		p.noteCut(s)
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

func (p *Proxy) noteCut(s *bound) {
	if p.life.Err() == nil {
		p.report.notef("%s was revoked, so its open connections were closed", s.Name)
	}
}
