// Package disk has file operations that are safe when many processes share a file and any of them may be killed:
// bounded reads, atomic writes, locks and change detection.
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

// Lock takes the exclusive lock at path, waiting at most timeout. The system releases it if the process dies.
func Lock(ctx context.Context, path string, timeout time.Duration) (unlock func(), err error) {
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
		if waited > timeout {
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

// RealDir returns dir as an absolute path without links, so that the directory shown is the one used. It fails if dir
// is not a directory.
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
		return "", fmt.Errorf("%.1000s is not a directory, or cannot be accessed", dir)
	}
	return resolved, nil
}

// Target resolves the links in path. Components that do not exist are kept as they are.
func Target(path string) string {
	if resolved, err := Resolve(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Target(dir), filepath.Base(path))
	}
	return path
}

// Settled reports whether a file is old enough that the next write will change its Identity. File times are coarse, so
// two quick writes can have the same time.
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
