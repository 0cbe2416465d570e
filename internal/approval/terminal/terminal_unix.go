//go:build unix

package terminal

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/termios"
)

// A Terminal is the controlling terminal.
type Terminal struct{ in, out *os.File }

// Open returns the controlling terminal, or ErrNone.
func Open() (*Terminal, error) {
	f, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, ErrNone
	}
	// Reading from the background would stop the process, with no message.
	if foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP); err != nil || foreground != unix.Getpgrp() {
		_ = f.Close()
		return nil, ErrNone
	}
	return &Terminal{in: f, out: f}, nil
}

// key reads one byte, so that what is typed ahead is left for the command. It
// uses select because macOS cannot poll /dev/tty.
func (t *Terminal) key(wait time.Duration) (byte, error) {
	fd := int(t.in.Fd())
	var ready unix.FdSet
	ready.Set(fd)
	if n, _ := unix.Select(fd+1, &ready, nil, nil, new(unix.NsecToTimeval(int64(wait)))); n <= 0 {
		return 0, errNoKey
	}
	var key [1]byte
	if n, _ := t.in.Read(key[:]); n == 0 {
		return 0, ErrDismissed // the terminal has gone
	}
	return key[0], nil
}

// Mute hides what is typed between two prompts, such as a value pasted early.
func (t *Terminal) Mute() (restore func()) {
	fd := int(t.in.Fd())
	before, err := termios.Get(fd)
	if err != nil {
		return func() {}
	}
	muted := *before
	muted.Lflag &^= unix.ECHO
	_ = termios.Set(fd, &muted)
	return func() { _ = termios.Set(fd, before) }
}
