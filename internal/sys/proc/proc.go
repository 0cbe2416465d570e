// Package proc asks the system about processes, and guards this one's memory.
package proc

import (
	"context"
	"time"
)

var started = time.Now()

// Sleep pauses until the time has passed or ctx has ended.
func Sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

// Uptime returns a time that counts sleep and that nobody can set. Only the
// difference between two readings has meaning.
func Uptime() time.Duration {
	if up, ok := bootClock(); ok {
		return up
	}
	return time.Since(started)
}
