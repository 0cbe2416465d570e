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
	// queueTimeout is how long a prompt waits behind other dialogs.
	queueTimeout = 10 * time.Minute
	// A suspended process keeps its locks. So the holder touches the lock file every heartbeat, and a lock that is not
	// touched for abandonedAfter is taken from it.
	heartbeat      = 250 * time.Millisecond
	abandonedAfter = 4 * time.Second
)

var errLockLost = errors.New("another keygrant process is now showing its dialog")

// A dialogLock makes a user's processes show one dialog at a time.
type dialogLock struct {
	path   string
	file   os.FileInfo
	unlock func()
}

// acquireLock waits for the lock, at the first of paths that can be locked.
func acquireLock(ctx context.Context, paths []string) (l *dialogLock, err error) {
	queued, cancel := context.WithTimeoutCause(ctx, queueTimeout, approval.ErrSilence)
	defer cancel()
	for _, path := range paths {
		if l, err = lockFile(queued, path); err == nil {
			break
		}
		if queued.Err() != nil {
			return nil, context.Cause(queued)
		}
	}
	return l, err
}

func lockFile(ctx context.Context, path string) (*dialogLock, error) {
	for {
		before, _ := os.Stat(path)
		unlock, err := disk.Lock(ctx, path, abandonedAfter)
		now, _ := os.Stat(path)
		if err == nil {
			return &dialogLock{path: path, file: now, unlock: unlock}, nil
		}
		if !errors.Is(err, disk.ErrBusy) {
			return nil, err
		}
		if os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) {
			_ = os.Remove(path) // the lock is on the file, so a new file is a free lock
		}
	}
}

// held reports whether this process still has the lock.
func (l *dialogLock) held() bool {
	now, _ := os.Stat(l.path)
	return os.SameFile(l.file, now)
}

// whileHeld calls show and then unlocks. If the lock is lost, show's context ends with errLockLost.
func (l *dialogLock) whileHeld(ctx context.Context, show func(context.Context) (approval.Verdict, error)) (approval.Verdict, error) {
	defer l.unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ctx.Err() == nil && l.held() {
			_ = os.Chtimes(l.path, time.Time{}, time.Now()) // at worst, another dialog shows sooner
			proc.Sleep(ctx, heartbeat)
		}
		cancel(errLockLost) // a context that has ended keeps its own cause
	}()
	return show(ctx)
}
