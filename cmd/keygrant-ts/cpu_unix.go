//go:build unix

package main

import (
	"syscall"
	"time"
)

// cpuTime returns the time spent in user mode. Kernel time is left out, because it grows when memory is low.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // if this fails, keygrant's own deadline still applies
	return time.Duration(usage.Utime.Nano())
}
