package confine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// limitWrites makes every mount read-only, and then mounts writable clones of the writable directories on top.
func (m *mounter) limitWrites(p *PassLimits) {
	// A process writes to its own entries in /proc, as a browser does to start its sandbox.
	copies := map[string]int{"/proc": m.cloneMount("/proc")}
	for _, place := range p.places() {
		copies[place] = m.cloneMount(cmp.Or(p.StandIns[place], place))
	}
	m.allReadOnly("/")
	m.mount(p.ID, "/proc", "tmpfs", unix.MS_RDONLY, "") // hidden by the next mount; it only puts the ID in the mount table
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
			m.tmpfs(dir, "755")
			m.check(dir, os.WriteFile(dir+"/.gitignore", []byte("*\n"), 0o600))
		}
	}
}

// cloneMount returns a descriptor for a detached clone of dir's mounts. It fails if the path contains a link.
func (m *mounter) cloneMount(dir string) int {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		fd, err = unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	}
	m.check("opening "+dir, err)
	return fd
}

func (m *mounter) attach(mount int, dir string) {
	if m.err == nil {
		m.check("mounting on "+dir, unix.MoveMount(mount, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH))
	}
}

// allReadOnly makes dir and all mounts under it read-only. It also stops later mounts, such as a USB disk, from
// appearing there, as they would be writable.
func (m *mounter) allReadOnly(dir string) {
	if m.err == nil {
		attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE}
		m.check("making "+dir+" read-only", unix.MountSetattr(unix.AT_FDCWD, dir, unix.AT_RECURSIVE, &attr))
	}
}

// emptyFiles returns an empty replacement for each regular file in paths. Programs refuse /dev/null as a credential
// file, and some need valid JSON or XML.
func (m *mounter) emptyFiles(paths []string, staging string) map[string]string {
	held := map[string]string{}
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && m.err == nil {
			blank := fmt.Sprint(staging, "/blank-", i)
			text := map[string]string{".json": "{}\n", ".xml": "<settings/>\n"}[filepath.Ext(path)]
			m.check("making an empty replacement for "+path, os.WriteFile(blank, []byte(text), 0o600))
			held[path] = m.openPath(blank)
		}
	}
	return held
}
