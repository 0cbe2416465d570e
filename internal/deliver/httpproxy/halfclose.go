package httpproxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

type clientKey struct{}

// hasEnded reports whether a request was cancelled, or its client has stopped sending and may be gone.
func hasEnded(r *http.Request) bool {
	client, _ := r.Context().Value(clientKey{}).(context.Context)
	return r.Context().Err() != nil || client != nil && client.Err() != nil
}

// withHalfClose keeps an HTTP/1 request alive when its client closes the sending side, which Go's server treats as a
// disconnect. The two cannot be told apart, so the half-close is forwarded and the host decides.
func (p *Proxy) withHalfClose(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 1 {
			handler(w, r)
			return
		}
		client := r.Context()
		ctx, cancel := context.WithCancel(context.WithValue(context.WithoutCancel(client), clientKey{}, client))
		defer cancel()
		defer context.AfterFunc(p.life, cancel)()
		inUse, release := context.WithCancel(ctx)
		defer release()
		var conn atomic.Pointer[net.Conn]
		handler(w, r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn: func(got httptrace.GotConnInfo) { conn.Store(&got.Conn) },
			WroteRequest: func(httptrace.WroteRequestInfo) {
				host := *conn.Load()
				context.AfterFunc(client, func() { halfClose(inUse, host) })
			},
			PutIdleConn: func(error) { release() },
		})))
	}
}

// halfClose closes the sending side of a connection that is still in use, and the rest once it is no longer used.
func halfClose(inUse context.Context, host net.Conn) {
	if secure, ok := host.(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return // other requests share it
	}
	select {
	case <-inUse.Done():
	case <-time.After(2 * idleDelay): // the transport reports a request as written just before it flushes it
		closeWrite(host)
		<-inUse.Done()
		_ = host.Close()
	}
}
