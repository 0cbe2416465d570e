package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("keygrant", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "overlays"), nil
}

// overlayAll reads the overlays from fd and mounts them. It then leaves the file empty and closed.
func (m *mounter) overlayAll(fd int, staging string) {
	if fd == 0 {
		return
	}
	file := os.NewFile(uintptr(fd), "overlays")
	defer file.Close()
	var overlays []Overlay
	m.check("reading the files to serve", json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(&overlays))
	m.check("erasing the files to serve", file.Truncate(0))
	for i, overlay := range overlays {
		m.overlay(overlay, fmt.Sprint(staging, "/overlay-", i))
	}
}

// overlay writes o's content to source and mounts it on o.Path. It mounts on the opened file, not the path, so that
// swapping in a link cannot redirect the content.
func (m *mounter) overlay(o Overlay, source string) {
	target := m.openPath(o.Path)
	if opened, _ := os.Readlink(target); opened != o.Path {
		m.check(o.Path, errors.New("it has moved, or a link now leads to it"))
	}
	info, err := os.Stat(o.Path)
	m.check(o.Path, err)
	if m.err != nil { // the staging tmpfs may be missing, and the content must not go to a disk
		return
	}
	m.check("serving "+o.Path, errors.Join(
		os.WriteFile(source, o.Content, 0o600), os.Chmod(source, info.Mode().Perm()), os.Chtimes(source, time.Time{}, info.ModTime()),
	))
	m.bind(source, target)
	m.readOnly(o.Path)
}
