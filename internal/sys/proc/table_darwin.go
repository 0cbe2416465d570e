package proc

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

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
