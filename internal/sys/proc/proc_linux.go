package proc

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const clockWithSleep = unix.CLOCK_BOOTTIME

// The indexes of some fields in the result of stat.
const state, parent, group, foregroundGroup, threads, startTime = 0, 1, 2, 5, 17, 19

// stat returns the fields of a process's status that follow its name.
func stat(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
}

// Shield stops the user's other processes from reading this one's memory.
func Shield() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// Identity returns a text that identifies a process uniquely, even after its ID is reused.
func Identity(pid int) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	fields := stat(pid)
	if len(fields) <= startTime {
		return rand.Text()
	}
	return fmt.Sprintf("process %d of %s, started at %s after boot %s", pid, namespace, fields[startTime], boot)
}

// Name returns what a process calls itself, or "".
func Name(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSuffix(string(name), "\n")
}

// Self returns a path that runs this very program, even after an upgrade.
func Self() (string, error) { return "/proc/self/exe", nil }

// All returns the ID of every process.
func All() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // each command waits for this, and ReadDir would sort them
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Program returns the path of the file that a process runs, or ran before an upgrade.
func Program(pid int) (string, error) {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return strings.TrimSuffix(path, " (deleted)"), err
}

// LimitMemory limits the memory that this process can allocate.
func LimitMemory(bytes uint64) {
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes})
}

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
