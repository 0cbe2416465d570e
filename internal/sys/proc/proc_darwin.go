package proc

import (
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
