package run

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/windows"

	"keygrant/internal/redact"
)

// Attached runs a command on keygrant's own streams. Masked output goes through
// pipes, so the command does not see a console on them.
type Attached struct {
	// Requester is never set on Windows, where nothing is confined.
	Requester int
}

// Start implements Launcher.
func (Attached) Start(_ context.Context, c Command, mask *redact.Set) (wait func() Exit, err error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	cmd, out := c.cmd(), &outputs{mask: mask, handoff: discard}
	defer out.closeChildEnds()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if mask != nil {
		if cmd.Stdout, err = out.pipe(os.Stdout); err != nil {
			return nil, err
		}
		if cmd.Stderr, err = out.pipe(os.Stderr); err != nil {
			return nil, err
		}
	}
	// The console gives Ctrl-C to the command itself.
	stop := watchForStop(c.Revocation)
	if err := cmd.Start(); err != nil {
		stop.close()
		return nil, startError(c, err)
	}
	ended := func() Exit { return waitFor(cmd) }
	end := func() []int {
		defer func() { _ = cmd.Process.Kill() }()
		return c.Revocation.end(cmd.Process.Pid, false)
	}
	return func() Exit { return c.addWindowsNotes(out.finishAttached(c.Revocation.waitOrEnd(ended, end), stop)) }, nil
}

// leaderMain does nothing, as a command gets no pseudo-terminal on Windows.
func leaderMain() {}

// end kills the process root and its descendants. Windows has no way to ask them to exit first.
func (Revocation) end(root int, _ bool) (survivors []int) {
	taskkill := &exec.Cmd{Path: inSystem("taskkill.exe"), Args: []string{"taskkill", "/T", "/F", "/PID", strconv.Itoa(root)}}
	_ = taskkill.Run() // it fails if the command has just ended; the caller kills the command itself too
	return nil
}

func (s *stream) read(buf []byte) (int, error) {
	n, err := s.from.Read(buf)
	if errors.Is(err, windows.ERROR_OPERATION_ABORTED) {
		err = errDrained
	}
	return n, err
}

// isBrokenPipe reports whether a write failed because nothing reads the output any more.
func isBrokenPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

// interrupt cancels a blocked read. A read blocks only when the pipe is empty, so no output is lost.
func (s *stream) interrupt() {
	if raw, err := s.from.SyscallConn(); err == nil {
		_ = raw.Control(func(handle uintptr) { _ = windows.CancelIoEx(windows.Handle(handle), nil) })
	}
}
