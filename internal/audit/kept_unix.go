//go:build unix

package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

// A keptTail holds the log open between notes. Opening its three files would
// cost a wrapped call more than everything else that keygrant does for it.
type keptTail struct {
	tail *tail
	lock *os.File
}

func (k *keptTail) keep(t *tail) bool {
	k.tail = t
	return true
}

// resume takes the lock and returns the tail, unless the lock is busy or the log has moved on.
func (k *keptTail) resume(lockPath string) (t *tail, unlock func()) {
	if t, k.tail = k.tail, nil; t == nil {
		k.closeLock()
		return nil, nil
	}
	if k.lock == nil {
		k.lock, _ = os.Open(lockPath) // without it, Flock fails
	}
	if fd := int(k.lock.Fd()); unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		unlock = func() { _ = unix.Flock(fd, unix.LOCK_UN) }
		if t.isEnd() && hasName(k.lock) && hasName(t.head) {
			return t, unlock
		}
		unlock()
	}
	_ = t.close()
	k.closeLock()
	return nil, nil
}

// closeLock has the lock opened afresh with each tail, since the home may have been replaced.
func (k *keptTail) closeLock() { _, k.lock = k.lock.Close(), nil }
