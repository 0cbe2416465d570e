package dialog

import (
	"context"
	"errors"
	"os"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/proc"
)

const (
	// longestQueue is how long a prompt waits behind other dialogs.
	longestQueue = 10 * time.Minute
	// A suspended process keeps its locks. So the holder of a turn touches the lock's file
	// every heartbeat, and one that leaves it untouched for abandonedAfter is passed over.
	heartbeat      = 250 * time.Millisecond
	abandonedAfter = 4 * time.Second
)

var errTurnLost = errors.New("another process has taken the turn to show a dialog")

// A turn is the right to show a dialog, which one of a user's processes has at a time.
type turn struct {
	path   string
	file   os.FileInfo
	unlock func()
}

// takeTurn uses the first of paths that can be locked.
func takeTurn(ctx context.Context, paths []string) (t *turn, err error) {
	queued, cancel := context.WithTimeoutCause(ctx, longestQueue, approval.ErrSilence)
	defer cancel()
	for _, path := range paths {
		if t, err = waitAt(queued, path); err == nil {
			break
		}
		if queued.Err() != nil {
			return nil, context.Cause(queued)
		}
	}
	return t, err
}

func waitAt(ctx context.Context, path string) (*turn, error) {
	for {
		before, _ := os.Stat(path)
		unlock, err := disk.Lock(ctx, path, abandonedAfter)
		now, _ := os.Stat(path)
		if err == nil {
			return &turn{path: path, file: now, unlock: unlock}, nil
		}
		if !errors.Is(err, disk.ErrBusy) {
			return nil, err
		}
		if os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) {
			_ = os.Remove(path) // the lock is on the file, so a new file is a free lock
		}
	}
}

// held reports whether the turn is still this process's.
func (t *turn) held() bool {
	now, _ := os.Stat(t.path)
	return os.SameFile(t.file, now)
}

// during runs show, whose context ends with errTurnLost if the turn does, and then gives the turn up.
func (t *turn) during(ctx context.Context, show func(context.Context) (approval.Verdict, error)) (approval.Verdict, error) {
	defer t.unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ctx.Err() == nil && t.held() {
			_ = os.Chtimes(t.path, time.Time{}, time.Now()) // at worst, another dialog shows sooner
			proc.Sleep(ctx, heartbeat)
		}
		cancel(errTurnLost) // a context that has ended keeps its own cause
	}()
	return show(ctx)
}
