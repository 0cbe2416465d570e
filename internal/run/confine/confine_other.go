//go:build !linux

package confine

import (
	"os"
	"os/exec"
)

func (Spec) prepare(*exec.Cmd) {}

func isSandboxed(string) bool { return false }

// TrackStale reports nothing. Git skips a file silently only if it is a mount point, and only Linux uses mounts.
func (Spec) TrackStale() func() string { return func() string { return "" } }

// Watch does nothing, as sandbox-exec also guards files that do not exist yet.
func (PassLimits) Watch(func([]string)) (finish func(), err error) { return func() {}, nil }

func memoryFile() (*os.File, error) { return nil, errUnsupported }
