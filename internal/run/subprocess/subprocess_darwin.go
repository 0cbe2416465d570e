package subprocess

import (
	"io"
	"syscall"
)

// DiesWithParent returns empty attributes: macOS has no parent-death signal.
func DiesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// With no /proc, a command is watched only once its ID is known.
func pipeName(io.Writer) string { return "" }

func writingTo(string) []Tree { return nil }
