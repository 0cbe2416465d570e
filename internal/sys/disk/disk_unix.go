//go:build unix

package disk

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Identity returns a text that changes when a file is written or replaced. It uses
// the change time, which, unlike the modification time, cannot be set back.
func Identity(file string) string {
	var st unix.Stat_t
	if err := unix.Stat(file, &st); err != nil {
		return err.Error()
	}
	return fmt.Sprint(int64(st.Dev), int64(st.Ino), st.Size, st.Ctim.Nano())
}

// DirectoryID returns a text that a directory keeps when it is renamed, linked to
// or mounted elsewhere, and that no copy of it has.
func DirectoryID(dir string) string {
	var st unix.Stat_t
	if err := unix.Stat(dir, &st); err != nil {
		return dir
	}
	return fmt.Sprint(st.Dev, st.Ino)
}

// Links returns how many names a file has.
func Links(path string) int {
	var st unix.Stat_t
	_ = unix.Stat(path, &st) // one that is not there has none
	return int(st.Nlink)
}

// copyOwner gives a file the owner and group of another, if that exists.
func copyOwner(path, other string) error {
	var own, wanted unix.Stat_t
	if unix.Stat(other, &wanted) != nil || unix.Stat(path, &own) != nil {
		return nil
	}
	if own.Uid == wanted.Uid && own.Gid == wanted.Gid {
		return nil
	}
	return os.Chown(path, int(wanted.Uid), int(wanted.Gid))
}

// CheckPrivate returns an error unless path is a directory, and no link, that only this user can enter.
func CheckPrivate(path string) error {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Mode&(unix.S_IFMT|0o077) != unix.S_IFDIR || int(st.Uid) != os.Geteuid() {
		return fmt.Errorf("%s must be a directory that you own and that only you can access", path)
	}
	return nil
}

// Resolve returns the path of a file with no links in it.
func Resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }
