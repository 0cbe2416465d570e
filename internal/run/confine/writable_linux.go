package confine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// limitWrites makes every mount read-only, and puts copies of the writable places on top.
func (m *mounts) limitWrites(p *PassLimits) {
	// A process writes to its own entries in /proc, as a browser does to start its sandbox.
	copies := map[string]int{"/proc": m.copyOf("/proc")}
	for _, place := range p.places() {
		copies[place] = m.copyOf(cmp.Or(p.StandIns[place], place))
	}
	m.allReadOnly("/")
	m.mount(p.ID, "/proc", "tmpfs", unix.MS_RDONLY, "") // covered at once: only its name is of use
	m.attach(copies["/proc"], "/proc")
	m.bind("/proc/sys", "/proc/sys")
	m.allReadOnly("/proc/sys")
	for _, place := range p.places() {
		m.attach(copies[place], place)
		if !p.isWritablePlace(place) {
			m.allReadOnly(place)
		}
	}
	// `git clean` and `git stash -u` fail on an empty directory that they cannot remove, but pass over an ignored one.
	for _, dir := range p.Dirs {
		if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 && m.err == nil {
			m.empty(dir, "755")
			m.do(dir, os.WriteFile(dir+"/.gitignore", []byte("*\n"), 0o600))
		}
	}
}

// copyOf returns a mount of dir that is attached nowhere. It fails if a link has been put on the way there.
func (m *mounts) copyOf(dir string) int {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		fd, err = unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	}
	m.do("opening "+dir, err)
	return fd
}

func (m *mounts) attach(mount int, dir string) {
	if m.err == nil {
		m.do("mounting on "+dir, unix.MoveMount(mount, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH))
	}
}

// allReadOnly also keeps out what is mounted there later, such as a disk, which would be writable.
func (m *mounts) allReadOnly(dir string) {
	if m.err == nil {
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE}
		m.do("making "+dir+" read-only", unix.MountSetattr(unix.AT_FDCWD, dir, unix.AT_RECURSIVE, &attr))
	}
}

// blanks returns an empty stand-in for each of paths that is a plain file. Programs refuse
// /dev/null for a credential file, and some refuse a file with nothing in it.
func (m *mounts) blanks(paths []string, workshop string) map[string]string {
	held := map[string]string{}
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && m.err == nil {
			blank := fmt.Sprint(workshop, "/blank-", i)
			text := map[string]string{".json": "{}\n", ".xml": "<settings/>\n"}[filepath.Ext(path)]
			m.do("making a stand-in for "+path, os.WriteFile(blank, []byte(text), 0o600))
			held[path] = m.hold(blank)
		}
	}
	return held
}
