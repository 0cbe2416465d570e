package proc

import (
	"encoding/binary"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const clockWithSleep = unix.CLOCK_MONOTONIC_RAW

// Name returns what a process calls itself, or "".
func Name(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:])
}

// All returns the ID of every process.
func All() []int {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, len(infos))
	for i := range infos {
		pids[i] = int(infos[i].Proc.P_pid)
	}
	return pids
}

// Program returns the path of the file that a process runs.
func Program(pid int) (string, error) {
	// This is proc_pidpath, which needs cgo to call by name.
	const callPIDInfo, pathInfo = 2, 11
	path := make([]byte, 4096)
	_, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, callPIDInfo, uintptr(pid), pathInfo, 0,
		uintptr(unsafe.Pointer(&path[0])), uintptr(len(path)))
	if errno != 0 {
		return "", errno
	}
	return unix.ByteSliceToString(path), nil
}

// Living returns every process that has not ended.
func Living() (living []Process) {
	const zombie = 5
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range infos {
		if p := &infos[i].Proc; p.P_stat != zombie {
			living = append(living, Process{PID: int(p.P_pid), Parent: int(infos[i].Eproc.Ppid), Started: p.P_starttime.Nano()})
		}
	}
	return living
}

// StartedWith returns a process's arguments and first environment, or nothing if they cannot be read.
func StartedWith(pid int) (args, env []string) {
	// It holds the number of arguments, the program's path, the arguments and the environment.
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	if len(data) < 4 {
		return nil, nil
	}
	words := splitAtNUL(data[4:])
	words = words[min(1, len(words)):]
	count := min(int(binary.NativeEndian.Uint32(data)), len(words))
	return words[:count], words // an empty argument or a new title makes the count too high
}

// JobState reports whether a process is stopped, and whether it is in its terminal's background.
func JobState(pid int) (stopped, background bool) {
	const isStopped = 4
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return false, true
	}
	return info.Proc.P_stat == isStopped, info.Eproc.Tpgid > 0 && info.Eproc.Tpgid != info.Eproc.Pgid
}
