//go:build unix

package proc

import (
	"slices"
	"strings"
)

// A Process is one row of the system's table.
type Process struct {
	PID, Parent int
	// Started tells it from a later process with the same ID. Its unit is the system's.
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
