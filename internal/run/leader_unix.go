//go:build unix

package run

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

// The leader is a helper that does a shell's job as session leader on the command's terminal. If the command itself
// were the session leader, the system would ignore Ctrl-Z, and would send SIGHUP to the command's background
// processes when it exited.
//
// The leader writes to reportsFD the errno of the start (0 for success), and then each wait status.
const (
	leaderName = "keygrant-leader"
	reportsFD  = 3
)

// startUnderLeader rewrites cmd to run under the leader, and starts it. suspend is called each time the command
// stops. The leader is confined too, as it has the command's environment and terminal.
func (c Command) startUnderLeader(cmd *exec.Cmd, suspend func()) (wait func() Exit, err error) {
	self, err := proc.Self()
	if c.Confine != nil {
		self, err = os.Executable() // in the helper, /proc/self is the helper
	}
	if err != nil {
		return nil, err
	}
	reports, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Args = append([]string{leaderName, cmd.Path}, cmd.Args...)
	cmd.Path, cmd.ExtraFiles = self, []*os.File{childEnd}
	c.confine(cmd)
	err = cmd.Start()
	_ = childEnd.Close()
	if err != nil {
		return nil, errors.Join(err, reports.Close())
	}
	var errno syscall.Errno
	_, _ = fmt.Fscanln(reports, &errno)
	if errno != 0 {
		_ = cmd.Wait()
		_ = reports.Close()
		return nil, errno
	}
	return func() Exit {
		defer reports.Close()
		var status syscall.WaitStatus
		_, err := fmt.Fscanln(reports, &status)
		for err == nil && status.Stopped() {
			suspend()
			_ = cmd.Process.Signal(unix.SIGCONT)
			_, err = fmt.Fscanln(reports, &status)
		}
		if leaders := waitFor(cmd); err != nil { // the leader was killed
			return leaders
		}
		return exitWith(status)
	}, nil
}

func leaderMain() {
	if os.Args[0] != leaderName || len(os.Args) < 3 {
		return
	}
	proc.NoCoreDumps()
	proc.Shield() // the values are in its environment
	unix.CloseOnExec(reportsFD)
	cmd := &exec.Cmd{Path: os.Args[1], Args: os.Args[2:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	runLeader(os.NewFile(reportsFD, "reports"), cmd)
	os.Exit(0)
}

func runLeader(reports *os.File, cmd *exec.Cmd) {
	signals := make(chan os.Signal, 16)
	subprocess.Notify(signals, forwardedSignals...)
	subprocess.Notify(signals, unix.SIGCONT)
	cmd.SysProcAttr = subprocess.DiesWithParent()
	cmd.SysProcAttr.Foreground = true
	cmd, err := start(cmd)
	errno := syscall.Errno(0)
	if err != nil && !errors.As(err, &errno) {
		errno = unix.EINVAL
	}
	fmt.Fprintln(reports, int(errno))
	if err != nil {
		return
	}
	pid := cmd.Process.Pid
	go func() {
		for sig := range signals {
			if sig == unix.SIGCONT {
				_ = unix.Kill(-pid, unix.SIGCONT)
			} else {
				_ = cmd.Process.Signal(sig)
			}
		}
	}()
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, unix.WUNTRACED, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err == nil {
			fmt.Fprintln(reports, uint32(status))
		}
		if !status.Stopped() {
			break
		}
	}
	// When the leader exits, the foreground group gets SIGHUP. Take the foreground, so that background processes survive.
	signal.Ignore(unix.SIGTTOU)
	_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, unix.Getpgrp())
}
