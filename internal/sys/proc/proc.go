// Package proc asks the system about processes, and guards this one's memory.
package proc

import (
	"context"
	"time"
)

// Sleep pauses until the time has passed or ctx has ended. It reports whether ctx is still live.
func Sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err() == nil
}

// Await returns the result of call, or ctx's error if ctx ends first. It is for a call that cannot be interrupted,
// which keeps running.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
