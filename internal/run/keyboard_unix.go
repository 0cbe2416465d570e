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

// A keyboard relays keygrant's terminal, key by key, to the command's.
type keyboard struct {
	to        *pseudoTerminal
	requester requester
	// echo is the mask of that terminal's output.
	echo *redact.Writer

	// mu is also held while keygrant is being suspended, so that the terminal stays as the shell needs it.
	mu     sync.Mutex
	cooked *term.State // the real terminal's settings, while it is raw
	ended  bool
}

// relay starts relaying, and returns a function that restores the terminal.
func (k *keyboard) relay() (stop func()) {
	k.take()
	go func() {
		buf := make([]byte, 4096)
		for more := true; more; {
			more = k.step(buf)
		}
	}()
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.giveBack()
		k.ended = true
	}
}

// step passes on what has been typed, and reports whether to go on.
func (k *keyboard) step(buf []byte) bool {
	const interval = 100 * time.Millisecond
	ours, ended := k.take()
	if !ours {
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

// take makes the terminal raw, unless keygrant is in the background.
func (k *keyboard) take() (ours, ended bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ended || k.inBackground() {
		k.cooked = nil // the shell has put back its own settings
		return false, k.ended
	}
	if k.cooked == nil {
		k.cooked, _ = term.MakeRaw(unix.Stdin)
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

func (k *keyboard) giveBack() {
	if k.cooked != nil {
		_ = term.Restore(unix.Stdin, k.cooked)
	}
	k.cooked = nil
}

// stopsWithin is how long a job takes to stop, if it does.
const stopsWithin = 200 * time.Millisecond

// suspend stops keygrant too, since its command has stopped, and returns when it is resumed.
func (k *keyboard) suspend() {
	k.mu.Lock()
	defer k.mu.Unlock()
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	k.giveBack()
	if k.requester != 0 {
		k.requester.suspend()
		return
	}
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-resumed:
	case <-time.After(stopsWithin): // keygrant has no shell above it
	}
}

// A requester is the confined keygrant on whose streams this one runs a command. Its shell
// and its terminal know only that process, so job control is copied from it. Zero is none.
type requester int

const requesterPoll = 50 * time.Millisecond

func (r requester) isStopped() bool {
	stopped, _ := proc.JobState(int(r))
	return stopped
}

func (r requester) untilResumed() {
	for r.isStopped() {
		time.Sleep(requesterPoll)
	}
}

// suspend stops the requester's job, and returns when that is resumed.
func (r requester) suspend() {
	if group, err := unix.Getpgid(int(r)); err == nil && group > 1 {
		_ = unix.Kill(-group, unix.SIGTSTP)
	}
	time.Sleep(stopsWithin)
	r.untilResumed()
}

// copyStops keeps a command's processes stopped for as long as the requester is, until done is closed.
func (r requester) copyStops(command *family, done <-chan struct{}) {
	for r != 0 && !closesWithin(done, requesterPoll) {
		if r.isStopped() {
			command.signal(unix.SIGSTOP)
			r.untilResumed()
			command.signal(unix.SIGCONT)
		}
	}
}

// A pseudoTerminal stands in for a real one.
type pseudoTerminal struct {
	master *os.File
	real   int
}

// openTerminalLike returns a terminal with the settings and size of model, and
// the end of it that is for the command.
func openTerminalLike(model *os.File, interactive bool) (*pseudoTerminal, *os.File, error) {
	master, theirs, err := pty.Open()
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
		_ = theirs.Close()
		return nil, nil, err
	}
	t := &pseudoTerminal{master: os.NewFile(uintptr(fd), master.Name()), real: int(model.Fd())}
	if settings, err := termios.Get(t.real); err == nil {
		if !interactive {
			settings.Oflag &^= unix.OPOST // the real terminal still turns \n into \r\n
		}
		_ = termios.Set(int(theirs.Fd()), settings)
	}
	t.resize()
	return t, theirs, nil
}

func (t *pseudoTerminal) resize() {
	size, err := unix.IoctlGetWinsize(t.real, unix.TIOCGWINSZ)
	if raw, rawErr := t.master.SyscallConn(); err == nil && rawErr == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}
