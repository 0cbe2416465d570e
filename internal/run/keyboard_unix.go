//go:build unix

package run

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"keygrant/internal/redact"
	"keygrant/internal/sys/proc"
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
