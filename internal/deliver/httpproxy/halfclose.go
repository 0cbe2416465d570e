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

// hasEnded reports whether a request was stopped, or its client has no more to send and may be gone.
func hasEnded(r *http.Request) bool {
	client, _ := r.Context().Value(clientKey{}).(context.Context)
	return r.Context().Err() != nil || client != nil && client.Err() != nil
}

// passingHalfClose keeps a request alive when its client stops sending, which Go's server takes for its leaving.
// In HTTP/1 the two look alike. So the host is shown the same, and decides as it would without keygrant.
func (p *Proxy) passingHalfClose(handler http.HandlerFunc) http.HandlerFunc {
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

// halfClose ends what is sent on a connection that is still in use, and closes it afterwards.
func halfClose(inUse context.Context, host net.Conn) {
	if secure, ok := host.(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return // other requests share it
	}
	select {
	case <-inUse.Done():
	case <-time.After(2 * pause): // the transport reports a request as written just before it flushes it
		closeWrite(host)
		<-inUse.Done()
		_ = host.Close()
	}
}
