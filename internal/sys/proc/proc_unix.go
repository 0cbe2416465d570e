//go:build unix

package proc

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// NoCoreDumps keeps this process and its commands from writing their memory to disk.
func NoCoreDumps() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_CORE, &limit) == nil {
		limit.Cur = 0
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &limit)
	}
	if runtime.GOOS == "linux" {
		// A crash reporter that reads cores from a pipe is not bound by the limit.
		_ = os.WriteFile("/proc/self/coredump_filter", []byte("0"), 0)
	}
}

var started = time.Now()

// Uptime returns a clock reading that includes time asleep and that nobody can set. Only differences are meaningful.
func Uptime() time.Duration {
	var now unix.Timespec
	if unix.ClockGettime(clockWithSleep, &now) != nil {
		return time.Since(started)
	}
	return time.Duration(now.Nano())
}

// A Process is one row of the system's table.
type Process struct {
	PID, Parent int
	// Started distinguishes it from a later process with the same ID. Its unit depends on the system.
	Started int64
}

// Inherited reports whether a process was started with pair, a NAME=value, in its environment.
func Inherited(pid int, pair string) bool {
	_, env := StartedWith(pid)
	return slices.Contains(env, pair)
}

// splitAtNUL leaves out empty strings, which the system uses as padding.
func splitAtNUL(data []byte) []string {
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
}
