//go:build !linux

package postgres

import (
	"context"
	"net"
)

func relay(ctx context.Context, clientConn, server net.Conn) { copyBothWays(ctx, clientConn, server) }
