//go:build !linux

package proc

import "os"

// Shield does nothing. macOS asks for an administrator before one process may read
// another's memory, and Windows has no barrier between the processes of one user.
func Shield() {}

// Identity returns "": as nothing is shielded here, a process is known by its program.
func Identity(int) string { return "" }

// Self returns a path that runs this program.
func Self() (string, error) { return os.Executable() }

// LimitMemory does nothing here; callers also watch their own heap.
func LimitMemory(uint64) {}
