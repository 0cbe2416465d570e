package confine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A mounter makes a series of mounts. After the first error, which it keeps in err, it makes no more.
type mounter struct{ err error }

// check records err, with what was being done, unless an earlier step has failed.
func (m *mounter) check(what string, err error) {
	if m.err == nil && err != nil {
		m.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (m *mounter) mount(source, target, kind string, flags uintptr, options string) {
	if m.err == nil {
		m.check("mounting on "+target, unix.Mount(source, target, kind, flags, options))
	}
}

func (m *mounter) bind(source, target string) {
	m.mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

func (m *mounter) tmpfs(dir, mode string) {
	m.mount("keygrant", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode="+mode)
}

// openPath opens a file or link, and returns a /proc path for it that still works after path is mounted over.
func (m *mounter) openPath(path string) string {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	m.check(path, err)
	return fmt.Sprint("/proc/self/fd/", fd)
}

// readOnly remounts path read-only. It repeats the mount's other flags, since a user may not clear them.
func (m *mounter) readOnly(path string) {
	var fs unix.Statfs_t
	m.check(path, unix.Statfs(path, &fs))
	m.mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|uintptr(fs.Flags)&(unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC), "")
}

// applyMounts hides and guards the Spec's paths in this process's mount namespace. Confined code cannot undo the
// mounts: the capability for that is dropped afterwards, and the kernel locks them in any nested namespace.
func (s Spec) applyMounts() error {
	m := &mounter{}
	dir, isGone := unix.Getwd()
	home, err := filepath.EvalSymlinks(s.Home)
	m.check("finding the home", err)
	m.mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	hidden, fixed := slices.Concat(s.Hidden, s.Files, s.Sockets), slices.Concat(s.Fixed, s.InProject)
	passed := ancestors(slices.Concat([]string{s.Home}, hidden, fixed))
	if s.Pass != nil {
		if err := s.Pass.resolve(); err != nil {
			return err
		}
		m.limitWrites(s.Pass)
		fixed = append(fixed, s.Pass.Guarded...)
		passed = union(passed, s.Pass.Passed)
	}
	hidden, err = resolveStrict(hidden...)
	m.check("finding what to hide", err)
	fixed, err = resolveStrict(fixed...)
	m.check("finding what to guard", err)
	kept := map[string]string{}
	for _, path := range s.kept() {
		kept[path] = m.openPath(path)
	}

	// Mount a staging tmpfs on the home. A second tmpfs, which holds only the marker, then hides the staging files.
	m.tmpfs(home, "700")
	m.mount("", home, "", unix.MS_UNBINDABLE, "")
	m.pin(passed, home)
	m.mount("", home, "", unix.MS_PRIVATE, "")
	m.copySSHConfig(os.Getenv("HOME"), home)
	m.overlayAll(s.OverlaysFD, home)
	emptyFiles := m.emptyFiles(hidden, home)
	m.tmpfs(home, "700")
	if m.err == nil {
		m.check("marking the home", os.WriteFile(filepath.Join(home, markerFile), nil, 0o400))
	}
	m.readOnly(home)

	for _, path := range fixed {
		if !within(path, home) {
			m.bind(path, path)
			m.readOnly(path)
		}
	}
	for _, path := range hidden {
		m.hide(path, cmp.Or(emptyFiles[path], "/dev/null"))
	}
	for path, held := range kept {
		m.restore(held, path)
	}
	m.hideTerminals()
	if isGone == nil {
		m.check("entering "+dir, unix.Chdir(dir)) // the old working directory could still reach hidden files
	}
	return m.err
}

// hideTerminals hides other terminals, where a passphrase may be typed. The program's own terminal becomes /dev/console.
func (m *mounter) hideTerminals() {
	own, _ := os.Readlink("/proc/self/fd/0")
	// Check that the name matches the file. A terminal that confined code made and passed out has a name that belongs to
	// another terminal here.
	named, _ := os.Stat(own)
	opened, _ := os.Stdin.Stat()
	if within(own, "/dev/pts") && os.SameFile(named, opened) && exists("/dev/console") {
		m.bind(own, "/dev/console")
	}
	if exists("/dev/pts") {
		m.mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
	}
}

// pin makes each path a mount point, so that it cannot be renamed or removed. A directory is mounted on through a
// second view of it under staging, as a mount at its real path would break hard links and renames across it.
func (m *mounter) pin(paths []string, staging string) {
	for i, path := range paths {
		info, err := os.Lstat(path)
		switch view := fmt.Sprint(staging, "/", i); {
		case err != nil, within(path, staging), ownedByOther(filepath.Dir(path)) && unix.Access(filepath.Dir(path), unix.W_OK) != nil:
		case info.IsDir():
			m.check("making "+view, os.Mkdir(view, 0o700))
			m.bind(path, view)
			m.bind(view, view)
		default:
			held := m.openPath(path)
			m.bind(held, held)
		}
	}
}

// hide mounts an empty tmpfs over a directory, or replacement over any other file.
func (m *mounter) hide(path, replacement string) {
	switch info, err := os.Stat(path); {
	case err != nil: // it is inside something that is already hidden
	case info.IsDir() && info.Mode()&os.ModeSticky != 0:
		m.tmpfs(path, "1777")
	case info.IsDir():
		m.tmpfs(path, "700")
	default:
		m.bind(replacement, path)
	}
}

// restore makes a kept path accessible again inside a hidden directory. held comes from openPath.
func (m *mounter) restore(held, path string) {
	info, err := os.Stat(held)
	if err != nil || exists(path) {
		return
	}
	m.check(path, os.MkdirAll(filepath.Dir(path), 0o700))
	if info.IsDir() {
		m.check(path, os.Mkdir(path, 0o700))
	} else {
		m.check(path, os.WriteFile(path, nil, 0o600))
	}
	m.bind(held, path)
}
