// Package disk holds the file operations that stay safe when many processes use
// a file and any of them may be killed: a bounded read, an atomic write, a lock,
// and an identity that tells when a file has changed.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"keygrant/internal/sys/proc"
)

// ErrBusy means that another process held a lock for the whole wait.
var ErrBusy = errors.New("another keygrant process holds it (is one suspended?)")

// Lock takes the exclusive lock at path, waiting at most patience. The system
// releases it if the process dies.
func Lock(ctx context.Context, path string, patience time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, Go spends four system calls on setting and clearing it.
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NONBLOCK))
	for start := time.Now(); ; {
		locked, err := lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
		if locked {
			return func() { _ = lock.Unlock() }, nil
		}
		waited := time.Since(start)
		if waited > patience {
			return nil, fmt.Errorf("locking %s: %w", path, ErrBusy)
		}
		if !proc.Sleep(ctx, min(200*time.Microsecond+waited/20, 25*time.Millisecond)) {
			return nil, ctx.Err()
		}
	}
}

// Blocked reports whether err is the system refusing access, as a sandbox does.
func Blocked(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// RealDir resolves links, so that the directory shown is the one that is used.
func RealDir(dir string) (string, error) {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = Resolve(resolved)
	}
	var info os.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if err != nil || !info.IsDir() {
		return "", fmt.Errorf("%.1000s is not a directory that can be entered", dir)
	}
	return resolved, nil
}

// Target returns a path without links, as far as it exists.
func Target(path string) string {
	if resolved, err := Resolve(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Target(dir), filepath.Base(path))
	}
	return path
}

// Settled reports whether a file was last written long enough ago that the next
// write will give it another Identity. File times tick more slowly than writes can come.
func Settled(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return true
	}
	tick := 100 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 { // FAT and HFS+ count in seconds
		tick += 2 * time.Second
	}
	return time.Since(info.ModTime()).Abs() > tick
}

// Exists reports whether path leads to anything, following links.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsFile reports whether path leads to a regular file, following links.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
