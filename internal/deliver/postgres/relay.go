package postgres

import (
	"context"
	"io"
	"net"
)

// copyBothWays relays until the server has no more to say, or ctx ends. The caller must then close both connections.
func copyBothWays(ctx context.Context, clientConn, server net.Conn) {
	go func() {
		copyStream(server, clientConn)
		// The server's final message, such as why it closed, may still arrive.
		if half, ok := server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	done := make(chan struct{})
	go func() {
		copyStream(clientConn, server)
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// copyStream copies without splice, which needs more system calls for a short message.
func copyStream(to io.Writer, from io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
}
