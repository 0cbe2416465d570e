//go:build unix

package control

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const (
	suffix = ".sock"
	// maxPath is the longest socket path that every system takes.
	maxPath = 100
)

// withShortPath calls use, which is net.Listen or net.Dial, with a path to the socket that is short enough for an address.
func withShortPath[T any](dir, name string, use func(network, address string) (T, error)) (none T, _ error) {
	if len(dir)+len(name) >= maxPath {
		tmp, err := os.MkdirTemp("/tmp", "keygrant")
		if err != nil {
			return none, err
		}
		defer os.RemoveAll(tmp)
		link := filepath.Join(tmp, "d")
		if err := os.Symlink(dir, link); err != nil {
			return none, err
		}
		dir = link
	}
	return use("unix", filepath.Join(dir, name))
}

func listen(dir, name string) (net.Listener, error) { return withShortPath(dir, name, net.Listen) }

func publish(dir, name string) error {
	path := filepath.Join(dir, name)
	_ = os.Chmod(path, 0o600) // not every file system has modes
	return os.Rename(path, path+suffix)
}

func dial(dir, name string) (net.Conn, error) {
	conn, err := withShortPath(dir, name+suffix, net.Dial)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, errNoListener
	}
	return conn, err
}

// Peer returns the process at the other end, which must be this user's.
func Peer(conn net.Conn) (pid int, err error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(fd uintptr) { pid, err = socketPeer(fd) })
	return pid, errors.Join(closed, err)
}
