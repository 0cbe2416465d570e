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

// startedWith returns a process's first environment, as strings that end in NUL.
func startedWith(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return data
}
