package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// createUnnamed writes a file with O_TMPFILE and then names it, so that a kill leaves nothing behind. It returns
// errors.ErrUnsupported if that fails, so that the caller tries another way.
func createUnnamed(root *os.Root, name string, data []byte) error {
	dir, err := root.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, err := unix.Openat(int(dir.Fd()), ".", unix.O_WRONLY|unix.O_TMPFILE|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return errors.ErrUnsupported
	}
	f := os.NewFile(uintptr(fd), name)
	defer f.Close()
	if err := writeAndSync(f, data); err != nil {
		return err
	}
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", fd), int(dir.Fd()), filepath.Base(name), unix.AT_SYMLINK_FOLLOW)
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return errors.ErrUnsupported
	}
	return os.NewSyscallError("linkat", err)
}
