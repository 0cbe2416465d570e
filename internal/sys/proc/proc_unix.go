//go:build unix

package proc

import (
	"os"
	"runtime"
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

func bootClock() (time.Duration, bool) {
	var now unix.Timespec
	err := unix.ClockGettime(clockWithSleep, &now)
	return time.Duration(now.Nano()), err == nil
}
