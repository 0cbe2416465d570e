//go:build unix

package trusted

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// isSystem reports whether only root can change what is at path. Both ends of a link count,
// or else a link named git could lead to the system's python.
func isSystem(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	return err == nil && onlyRootWrites(path) && onlyRootWrites(target)
}

func onlyRootWrites(path string) bool {
	user, _ := os.UserHomeDir()
	for ; path != "/"; path = filepath.Dir(path) {
		var st unix.Stat_t
		// Root's own home is no system directory.
		if path == filepath.Clean(user) || unix.Stat(path, &st) != nil {
			return false
		}
		if st.Uid != 0 || st.Mode&unix.S_IWOTH != 0 {
			return false
		}
		// A group or an ACL may let this user write.
		if os.Geteuid() != 0 && unix.Access(path, unix.W_OK) == nil {
			return false
		}
	}
	return true
}
