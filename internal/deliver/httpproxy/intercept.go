package httpproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"keygrant/internal/deliver/certs"
)

// An interceptor terminates TLS for bound hosts. It is a net.Listener of the decrypted connections.
type interceptor struct {
	net.Listener
	life   context.Context
	ca     *tls.Certificate
	report *reporter
	conns  chan net.Conn
	// handshakes is read-locked during each handshake, so that Close can wait for them.
	handshakes sync.RWMutex
}

func (i *interceptor) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.life.Done():
		return nil, net.ErrClosed
	}
}

// handshake answers the command's TLS as the bound host, and passes the connection to Accept.
func (i *interceptor) handshake(client *tunnelConn) {
	i.handshakes.RLock()
	defer i.handshakes.RUnlock()
	host, _ := splitHostPort(client.target)
	gotHello := false
	secure := tls.Server(client, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			gotHello = true
			return certs.NewServer(i.ca, host) // for one host, so that a client cannot reuse the connection for another
		},
	})
	ctx, cancel := context.WithTimeout(i.life, time.Minute)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		// Some clients open a spare connection and drop it. That is not worth a note.
		if _, notTLS := errors.AsType[tls.RecordHeaderError](err); gotHello || notTLS {
			advice := i.report.secrets.boundTo(client.target)[0].certificateAdvice()
			i.report.notef("the command did not complete TLS with the proxy for %s (%v). %s", client.target, err, advice)
		}
		_ = client.Close()
		return
	}
	i.report.recordProgress(client.target, connected)
	select {
	case i.conns <- secure:
	case <-i.life.Done():
		_ = client.Close()
	}
}
