package subprocess

import (
	"io"
	"syscall"
)

// DiesWithParent returns empty attributes: macOS has no parent-death signal.
func DiesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// pipeName returns "". macOS has no /proc, so a command is watched only once its ID is known.
func pipeName(io.Writer) string { return "" }

func writingTo(string) []Tree { return nil }
