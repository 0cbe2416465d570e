//go:build unix

package run

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"keygrant/internal/redact"
	"keygrant/internal/sys/proc"
	"keygrant/internal/sys/termios"
)

// A keyboard copies each key from keygrant's terminal to the command's.
type keyboard struct {
	to        *pseudoTerminal
	requester requester
	// echo masks that terminal's output. It is told what is typed, since the terminal echoes it.
	echo *redact.Writer

	// mu is also held while keygrant is suspended, so that the terminal keeps the settings that the shell needs.
	mu         sync.Mutex
	savedState *term.State // the real terminal's settings, while it is raw
	ended      bool
}

// relay starts relaying, and returns a function that restores the terminal.
func (k *keyboard) relay() (stop func()) {
	k.makeRaw()
	go func() {
		buf := make([]byte, 4096)
		for more := true; more; {
			more = k.relayOnce(buf)
		}
	}()
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.restore()
		k.ended = true
	}
}

// relayOnce forwards any keys that are waiting, and reports whether to continue.
func (k *keyboard) relayOnce(buf []byte) bool {
	const interval = 100 * time.Millisecond
	isForeground, ended := k.makeRaw()
	if !isForeground {
		time.Sleep(interval)
		return !ended
	}
	var ready unix.FdSet
	ready.Set(unix.Stdin)
	if n, _ := unix.Select(unix.Stdin+1, &ready, nil, nil, new(unix.NsecToTimeval(int64(interval)))); n <= 0 {
		return true
	}
	if !k.mu.TryLock() { // the job was suspended during the wait, so these keys are for the shell
		return true
	}
	k.mu.Unlock()
	n, err := unix.Read(unix.Stdin, buf)
	if n <= 0 {
		return errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN)
	}
	k.echo.Typed(buf[:n])
	_, err = k.to.master.Write(buf[:n])
	return err == nil
}

// makeRaw puts the terminal in raw mode, unless keygrant is in the background or the relay has ended.
func (k *keyboard) makeRaw() (isForeground, ended bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ended || k.inBackground() {
		k.savedState = nil // the shell has put back its own settings
		return false, k.ended
	}
	if k.savedState == nil {
		k.savedState, _ = term.MakeRaw(unix.Stdin)
		k.to.resize()
	}
	return true, false
}

func (k *keyboard) inBackground() bool {
	if k.requester != 0 {
		_, background := proc.JobState(int(k.requester))
		return background
	}
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

func (k *keyboard) restore() {
	if k.savedState != nil {
		_ = term.Restore(unix.Stdin, k.savedState)
	}
	k.savedState = nil
}

// stopDelay is how long to wait for SIGTSTP to take effect.
const stopDelay = 200 * time.Millisecond

// suspend stops keygrant because its command has stopped, and returns when keygrant is resumed.
func (k *keyboard) suspend() {
	k.mu.Lock()
	defer k.mu.Unlock()
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	k.restore()
	if k.requester != 0 {
		k.requester.suspend()
		return
	}
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-resumed:
	case <-time.After(stopDelay): // SIGTSTP was ignored, as no shell controls this job
	}
}

// A requester is the process ID of the confined keygrant on whose streams this one runs a command, or zero. The shell
// and the terminal know only that process, so its stops and resumes are mirrored.
type requester int

const requesterPoll = 50 * time.Millisecond

func (r requester) isStopped() bool {
	stopped, _ := proc.JobState(int(r))
	return stopped
}

func (r requester) waitUntilResumed() {
	for r.isStopped() {
		time.Sleep(requesterPoll)
	}
}

// suspend stops the requester's job, and returns when that is resumed.
func (r requester) suspend() {
	if group, err := unix.Getpgid(int(r)); err == nil && group > 1 {
		_ = unix.Kill(-group, unix.SIGTSTP)
	}
	time.Sleep(stopDelay)
	r.waitUntilResumed()
}

// mirrorStops keeps a command's processes stopped for as long as the requester is, until done is closed.
func (r requester) mirrorStops(command *processSet, done <-chan struct{}) {
	for r != 0 && !closesWithin(done, requesterPoll) {
		if r.isStopped() {
			command.signal(unix.SIGSTOP)
			r.waitUntilResumed()
			command.signal(unix.SIGCONT)
		}
	}
}

// A pseudoTerminal is the command's terminal. It mirrors the real one.
type pseudoTerminal struct {
	master *os.File
	real   int
}

// openTerminalLike opens a pseudo-terminal with the settings and size of model. It also returns the command's end.
func openTerminalLike(model *os.File, interactive bool) (*pseudoTerminal, *os.File, error) {
	master, childEnd, err := pty.Open()
	if err != nil {
		return nil, nil, fmt.Errorf("opening a terminal for the command: %w", err)
	}
	defer master.Close()
	// A non-blocking copy, so that a read of it can be given a deadline.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		_ = childEnd.Close()
		return nil, nil, err
	}
	t := &pseudoTerminal{master: os.NewFile(uintptr(fd), master.Name()), real: int(model.Fd())}
	if settings, err := termios.Get(t.real); err == nil {
		if !interactive {
			settings.Oflag &^= unix.OPOST // the real terminal still turns \n into \r\n
		}
		_ = termios.Set(int(childEnd.Fd()), settings)
	}
	t.resize()
	return t, childEnd, nil
}

func (t *pseudoTerminal) resize() {
	size, err := unix.IoctlGetWinsize(t.real, unix.TIOCGWINSZ)
	if raw, rawErr := t.master.SyscallConn(); err == nil && rawErr == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}
