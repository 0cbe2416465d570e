package proc

import (
	"fmt"
	"os"
	"strconv"
)

// Living returns every process that has not ended.
func Living() (living []Process) {
	for _, pid := range All() {
		fields := stat(pid)
		if len(fields) <= startTime || fields[state] == "Z" && fields[threads] == "1" {
			continue
		}
		p := Process{PID: pid}
		p.Parent, _ = strconv.Atoi(fields[parent])
		p.Started, _ = strconv.ParseInt(fields[startTime], 10, 64)
		living = append(living, p)
	}
	return living
}

// StartedWith returns a process's arguments and first environment, or nothing if they cannot be read.
func StartedWith(pid int) (args, env []string) {
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return splitAtNUL(cmdline), splitAtNUL(environ)
}

// JobState reports whether a process is stopped, and whether it is in its terminal's background.
func JobState(pid int) (stopped, background bool) {
	fields := stat(pid)
	if len(fields) <= foregroundGroup {
		return false, true
	}
	return fields[state] == "T", fields[foregroundGroup] != "-1" && fields[foregroundGroup] != fields[group]
}
