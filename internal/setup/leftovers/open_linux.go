package leftovers

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const openFlags = unix.O_NONBLOCK | unix.O_NOFOLLOW

// openExclusive takes a write lease, which the kernel gives only on a file that is open nowhere else.
// A program that opens the file meanwhile waits until it is closed.
func openExclusive(_ context.Context, path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|openFlags, 0)
	if err != nil {
		return nil, err
	}
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err == nil {
		return os.NewFile(uintptr(fd), path), nil
	}
	_ = unix.Close(fd)
	if errors.Is(err, unix.EAGAIN) {
		return nil, errOpen
	}
	return nil, fmt.Errorf("keygrant cannot tell whether a program has it open (%w)", err)
}
