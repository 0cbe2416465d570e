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
