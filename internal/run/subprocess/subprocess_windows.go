// Package subprocess starts processes that cannot outlive keygrant, and ends them
// together with all that they started.
package subprocess

import (
	"fmt"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// Main does nothing: Windows needs no watcher.
func Main() {}

// A Tree is a started process and its descendants.
type Tree struct{ job windows.Handle }

// Start starts cmd with no window. The caller waits for cmd, then closes the Tree.
func Start(cmd *exec.Cmd) (Tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return Tree{}, err
	}
	tree := Tree{job}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Start it suspended, so that it has no children before it is in the job.
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW
	if err := cmd.Start(); err != nil {
		tree.Close()
		return Tree{}, err
	}
	if err := tree.addProcess(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		tree.Close()
		return Tree{}, fmt.Errorf("putting the command in a job: %w", err)
	}
	return tree, nil
}

func (t Tree) addProcess(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	process, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	if err := windows.AssignProcessToJobObject(t.job, process); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// Stop kills the processes. Windows has no gentler way for processes without a console.
func (t Tree) Stop() { t.Kill() }

// Kill ends the processes.
func (t Tree) Kill() { _ = windows.TerminateJobObject(t.job, 1) }

// Close kills the remaining processes. It always returns false, as the console's own process stays in the job and would be counted.
func (t Tree) Close() bool {
	_ = windows.CloseHandle(t.job)
	return false
}

// Detached returns attributes for a helper that must outlive this process and its console.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
