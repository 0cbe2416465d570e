package leftovers

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"
)

const openFlags = unix.O_NONBLOCK | unix.O_NOFOLLOW

// isOpen asks for a write lease, which the kernel gives only on a file that is open nowhere else.
// Unlike /proc, that covers other users, other namespaces and processes that hide their descriptors.
func isOpen(_ context.Context, path string) (bool, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|openFlags, 0)
	if err != nil {
		return false, err
	}
	defer unix.Close(fd) // this ends the lease
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	if errors.Is(err, unix.EAGAIN) {
		return true, nil
	}
	return false, err
}
