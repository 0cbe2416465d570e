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

// reach calls use with a path to the socket that is short enough to be an address.
func reach(dir, name string, use func(*net.UnixAddr) error) error {
	if len(dir)+len(name) >= maxPath {
		tmp, err := os.MkdirTemp("/tmp", "keygrant")
		if err != nil {
			return err
		}
		defer os.RemoveAll(tmp)
		if err := os.Symlink(dir, filepath.Join(tmp, "d")); err != nil {
			return err
		}
		dir = filepath.Join(tmp, "d")
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(dir, name)})
}

func listen(dir, name string) (listener net.Listener, err error) {
	err = reach(dir, name, func(addr *net.UnixAddr) (err error) {
		listener, err = net.ListenUnix("unix", addr)
		return err
	})
	return listener, err
}

func publish(dir, name string) error {
	path := filepath.Join(dir, name)
	_ = os.Chmod(path, 0o600) // not every file system has modes
	return os.Rename(path, path+suffix)
}

func dial(dir, name string) (conn net.Conn, err error) {
	err = reach(dir, name+suffix, func(addr *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, addr)
		return err
	})
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, errDead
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
