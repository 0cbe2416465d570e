//go:build unix

package confine

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Run runs a command confined, on this process's own streams, and returns its exit status.
// Both stay in one process group, so job control treats them as one.
func (s Spec) Run(cmd *exec.Cmd) (status int, err error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = WithoutSessions(cmd.Environ())
	s.Apply(cmd)
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for sig := range signals {
			if isKey := sig == unix.SIGINT || sig == unix.SIGQUIT; !isKey || !inForeground() {
				_ = cmd.Process.Signal(sig)
			}
		}
	}()
	_ = cmd.Wait() // the status is read from ProcessState
	ended := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if ended.Signaled() {
		return 128 + int(ended.Signal()), nil
	}
	return ended.ExitStatus(), nil
}

// inForeground reports whether a terminal sends its keys' signals to the command by itself.
func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// become returns only if it fails. Like a shell, it takes a file with no #! line for a script.
func become(path string, args, env []string) error {
	err := syscall.Exec(path, args, env)
	if errors.Is(err, unix.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), env)
	}
	return &os.PathError{Op: starting, Path: path, Err: err}
}
