//go:build unix

// Package subprocess starts processes that cannot outlive keygrant, even when it is
// killed with SIGKILL, and ends them together with all that they started.
//
// On Unix each gets a session of its own, and one small watcher process ends
// those sessions when its pipe from keygrant closes. On Windows a job object does
// the same.
package subprocess

import (
	"cmp"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/proc"
)

// A Tree is a started process and its descendants, less any that made themselves daemons.
type Tree struct{ session int }

// Start starts cmd in a new session, with no terminal. If cmd.SysProcAttr is set, it must include the attributes of
// DiesWithParent. The caller must wait for cmd and then close the Tree.
func Start(cmd *exec.Cmd) (Tree, error) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, DiesWithParent())
	cmd.SysProcAttr.Setsid = true
	// On a busy machine, the command can start children before its ID is known here. Until then, identify it by its pipe.
	if stderr := pipeName(cmd.Stderr); stderr != "" {
		if err := watch(stderr); err != nil {
			return Tree{}, err
		}
		defer unwatch(stderr)
	}
	if err := cmd.Start(); err != nil {
		return Tree{}, err
	}
	tree := Tree{cmd.Process.Pid}
	if err := watch(strconv.Itoa(tree.session)); err != nil {
		tree.Kill()
		_ = cmd.Wait()
		return Tree{}, err
	}
	return tree, nil
}

// Stop asks the processes to end.
func (t Tree) Stop() { t.signal(unix.SIGTERM) }

// Kill ends the processes.
func (t Tree) Kill() { t.signal(unix.SIGKILL) }

// Close kills the remaining processes, and reports whether there were any.
func (t Tree) Close() bool {
	defer unwatch(strconv.Itoa(t.session))
	if !slices.ContainsFunc(proc.All(), t.contains) {
		_ = unix.Kill(-t.session, unix.SIGKILL) // the list may have missed a process as it forked
		return false
	}
	defer t.Kill()
	return slices.ContainsFunc(proc.Living(), func(p proc.Process) bool { return t.contains(p.PID) })
}

func (t Tree) contains(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == t.session
}

// signal signals every process group in the session, since timeout and shells make groups of their own.
func (t Tree) signal(sig unix.Signal) {
	_ = unix.Kill(-t.session, sig)
	done := map[int]bool{t.session: true}
	for again := true; again; {
		again = false
		for _, pid := range proc.All() {
			if !t.contains(pid) {
				continue
			}
			if group, err := unix.Getpgid(pid); err == nil && group > 1 && !done[group] {
				_ = unix.Kill(-group, sig)
				done[group], again = true, sig == unix.SIGKILL // it may have just made another group
			}
		}
	}
}

// Detached returns attributes for a helper that must outlive this process and its group.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// KillAll kills the processes that find returns, and looks again after each pause, since a dying process
// can still start another. It gives up after 100 rounds, and returns the processes that it found last.
func KillAll(find func() []int, pause time.Duration) (survivors []int) {
	for range 100 {
		if survivors = find(); survivors == nil {
			break
		}
		for _, pid := range survivors {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		time.Sleep(pause)
	}
	return survivors
}
