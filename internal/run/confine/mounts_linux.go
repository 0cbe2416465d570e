package confine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// mounts makes mounts until one fails.
type mounts struct{ err error }

func (m *mounts) do(what string, err error) {
	if m.err == nil && err != nil {
		m.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (m *mounts) mount(source, target, kind string, flags uintptr, options string) {
	if m.err == nil {
		m.do("mounting on "+target, unix.Mount(source, target, kind, flags, options))
	}
}

func (m *mounts) bind(source, target string) {
	m.mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

func (m *mounts) empty(dir, mode string) {
	m.mount("keygrant", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode="+mode)
}

// hold returns a name for a file or link that stays good when its path is covered.
func (m *mounts) hold(path string) string {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	m.do(path, err)
	return fmt.Sprint("/proc/self/fd/", fd)
}

// readOnly must repeat the mount's other flags, which a user may not change.
func (m *mounts) readOnly(path string) {
	var fs unix.Statfs_t
	m.do(path, unix.Statfs(path, &fs))
	m.mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|uintptr(fs.Flags)&(unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC), "")
}

// cover changes this process's own view of the files. Nothing that it starts can undo that,
// since it gives up the right to, and a namespace inside this one gets the mounts locked.
func (s Spec) cover() error {
	m := &mounts{}
	dir, isGone := unix.Getwd()
	home, err := filepath.EvalSymlinks(s.Home)
	m.do("finding the home", err)
	m.mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	hidden, fixed := slices.Concat(s.Hidden, s.Files, s.Sockets), slices.Concat(s.Fixed, s.InProject)
	passed := ancestors(slices.Concat([]string{s.Home}, hidden, fixed))
	if s.Pass != nil {
		if err := s.Pass.settle(); err != nil {
			return err
		}
		m.limitWrites(s.Pass)
		fixed = append(fixed, s.Pass.Guarded...)
		passed = union(passed, s.Pass.Passed)
	}
	hidden, err = locate(hidden...)
	m.do("finding what to hide", err)
	fixed, err = locate(fixed...)
	m.do("finding what to guard", err)
	kept := map[string]string{}
	for _, path := range s.kept() {
		kept[path] = m.hold(path)
	}

	// The home's place is first a workshop, which the marker's cover then puts out of reach.
	m.empty(home, "700")
	m.mount("", home, "", unix.MS_UNBINDABLE, "")
	m.pin(passed, home)
	m.mount("", home, "", unix.MS_PRIVATE, "")
	m.ownSSHConfig(os.Getenv("HOME"), home)
	m.overlayAll(s.OverlaysFD, home)
	blanks := m.blanks(hidden, home)
	m.empty(home, "700")
	if m.err == nil {
		m.do("marking the home", os.WriteFile(filepath.Join(home, marker), nil, 0o400))
	}
	m.readOnly(home)

	for _, path := range fixed {
		if !within(path, home) {
			m.bind(path, path)
			m.readOnly(path)
		}
	}
	for _, path := range hidden {
		m.hide(path, cmp.Or(blanks[path], "/dev/null"))
	}
	for path, held := range kept {
		m.putBack(held, path)
	}
	m.hideTerminals()
	if isGone == nil {
		m.do("entering "+dir, unix.Chdir(dir)) // the old handle could lead under the covers
	}
	return m.err
}

// hideTerminals keeps it from reading other terminals, as a passphrase is typed. Its own gets the console's name.
func (m *mounts) hideTerminals() {
	own, _ := os.Readlink("/proc/self/fd/0")
	// A terminal that confined code made and passed out has the name of another one here.
	named, _ := os.Stat(own)
	opened, _ := os.Stdin.Stat()
	if within(own, "/dev/pts") && os.SameFile(named, opened) && exists("/dev/console") {
		m.bind(own, "/dev/console")
	}
	if exists("/dev/pts") {
		m.mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
	}
}

// pin makes each path a mount point, which cannot be renamed or removed. For a directory that is
// done on a second view of it, as a mount in its own place would break hard links and renames across it.
func (m *mounts) pin(paths []string, workshop string) {
	for i, path := range paths {
		info, err := os.Lstat(path)
		switch view := fmt.Sprint(workshop, "/", i); {
		case err != nil, within(path, workshop), isOthers(filepath.Dir(path)) && unix.Access(filepath.Dir(path), unix.W_OK) != nil:
		case info.IsDir():
			m.do("making "+view, os.Mkdir(view, 0o700))
			m.bind(path, view)
			m.bind(view, view)
		default:
			held := m.hold(path)
			m.bind(held, held)
		}
	}
}

func (m *mounts) hide(path, standIn string) {
	switch info, err := os.Stat(path); {
	case err != nil: // it is under another cover
	case info.IsDir() && info.Mode()&os.ModeSticky != 0:
		m.empty(path, "1777")
	case info.IsDir():
		m.empty(path, "700")
	default:
		m.bind(standIn, path)
	}
}

func (m *mounts) putBack(held, path string) {
	info, err := os.Stat(held)
	if err != nil || exists(path) {
		return
	}
	m.do(path, os.MkdirAll(filepath.Dir(path), 0o700))
	if info.IsDir() {
		m.do(path, os.Mkdir(path, 0o700))
	} else {
		m.do(path, os.WriteFile(path, nil, 0o600))
	}
	m.bind(held, path)
}

func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("keygrant", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "overlays"), nil
}

// overlayAll mounts the overlays that a descriptor holds, and empties and closes that.
func (m *mounts) overlayAll(fd int, workshop string) {
	if fd == 0 {
		return
	}
	file := os.NewFile(uintptr(fd), "overlays")
	defer file.Close()
	var overlays []Overlay
	m.do("reading the files to serve", json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(&overlays))
	m.do("erasing the files to serve", file.Truncate(0))
	for i, overlay := range overlays {
		m.overlay(overlay, fmt.Sprint(workshop, "/overlay-", i))
	}
}

// overlay mounts on the very file that it has opened, so a link that is swapped in cannot lead the content elsewhere.
func (m *mounts) overlay(o Overlay, source string) {
	target := m.hold(o.Path)
	if opened, _ := os.Readlink(target); opened != o.Path {
		m.do(o.Path, errors.New("it has moved, or a link now leads to it"))
	}
	info, err := os.Stat(o.Path)
	m.do(o.Path, err)
	if m.err != nil { // the workshop may then be on a disk
		return
	}
	m.do("serving "+o.Path, errors.Join(
		os.WriteFile(source, o.Content, 0o600), os.Chmod(source, info.Mode().Perm()), os.Chtimes(source, time.Time{}, info.ModTime()),
	))
	m.bind(source, target)
	m.readOnly(o.Path)
}

// ownSSHConfig covers root's files in ssh's config with copies of the user's own. In a
// user namespace they look like nobody's, and ssh refuses to include those.
func (m *mounts) ownSSHConfig(user, workshop string) {
	const most = 100
	for n, dir := range []string{"/etc/ssh", filepath.Join(user, ".ssh")} {
		files := under(dir, "ssh_config config")
		for i := 0; i < len(files) && i < most && os.Geteuid() != 0; i++ {
			info, err := os.Stat(files[i])
			if err != nil || info.Size() == 0 || info.Size() > 64<<10 {
				continue
			}
			text := readSmall(files[i])
			files = append(files, included(text, dir)...)
			if own := fmt.Sprint(workshop, "/ssh-", n, "-", i); text != "" && isOthers(files[i]) && m.err == nil {
				m.do("copying "+files[i], os.WriteFile(own, []byte(text), 0o400))
				m.bind(own, files[i])
			}
		}
	}
}

func included(config, dir string) (files []string) {
	for line := range strings.Lines(config) {
		words := strings.Fields(line)
		for i := 1; i < len(words) && strings.EqualFold(words[0], "include"); i++ {
			pattern := strings.TrimPrefix(strings.Trim(words[i], `"`), "~/.ssh/")
			matches, _ := filepath.Glob(from(dir, pattern))
			files = append(files, matches...)
		}
	}
	return files
}
