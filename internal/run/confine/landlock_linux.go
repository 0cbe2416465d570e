package confine

import (
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	reading    = unix.LANDLOCK_ACCESS_FS_READ_FILE
	connecting = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// writingFiles is what a rule for one file can give.
	writingFiles = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	removing     = unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE
	writing      = writingFiles | removing | newNames | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_REFER
)

// landlock refuses what attr handles, except for the rights that allowed gives under each path. Any
// ruleset also keeps its process from the memory and environment of those outside it.
func landlock(attr unix.LandlockRulesetAttr, allowed map[string]uint64) error {
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock", errno)
	}
	for path, rights := range allowed {
		var st unix.Stat_t
		fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			rights &= reading | connecting | writingFiles
		}
		// A rule that cannot be added allows nothing.
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & attr.Handled_access_fs, Parent_fd: int32(fd)}
		_, _, _ = unix.Syscall(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)))
		_ = unix.Close(fd)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock", errno)
	}
	return nil
}

// shutAbstractSockets is for the X display, which has a socket that no mount can cover.
func shutAbstractSockets() error {
	return landlock(unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}, nil)
}

// restrict confines with Landlock alone. That cannot take a path away, only allow all that is beside it, so
// nothing new can be made in a directory above one. That is why it leaves a project's own files alone.
func (s Spec) restrict() error {
	secret := append([]string{s.Home}, s.Hidden...)
	for _, dir := range s.Files {
		if !isOthers(filepath.Dir(dir)) && os.Geteuid() != 0 { // and not all of /tmp
			secret = append(secret, dir)
		}
	}
	fixed := slices.DeleteFunc(slices.Concat(secret, s.Fixed), func(path string) bool {
		return isOthers(filepath.Dir(path)) && isOthers(path)
	})
	links := slices.DeleteFunc(ancestors(fixed), func(path string) bool {
		return !isLink(path) || isOthers(filepath.Dir(path))
	})
	attr, allowed := unix.LandlockRulesetAttr{Handled_access_fs: reading | writing}, map[string]uint64{}
	if s.Level == Landlock {
		attr.Handled_access_fs |= connecting
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	sockets := slices.Concat(s.Sockets, s.Files, []string{s.Home})
	for rights, paths := range map[uint64][]string{reading: secret, writing: fixed, connecting: sockets} {
		excepted, err := locate(paths...)
		if err != nil {
			return err
		} else if rights == writing {
			excepted = append(excepted, links...)
		}
		allowAllBut(allowed, rights, "/", excepted)
	}
	for _, path := range s.kept() {
		allowed[path] |= reading | writing | connecting
	}
	return landlock(attr, allowed)
}

func allowAllBut(allowed map[string]uint64, rights uint64, path string, excepted []string) {
	below := slices.DeleteFunc(slices.Clone(excepted), func(other string) bool { return !within(other, path) })
	if len(below) == 0 {
		allowed[path] |= rights
	} else if !slices.Contains(below, path) {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			allowAllBut(allowed, rights, filepath.Join(path, entry.Name()), below)
		}
	}
}
