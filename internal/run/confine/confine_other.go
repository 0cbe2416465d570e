//go:build !linux

package confine

import (
	"os"
	"os/exec"
)

func (Spec) prepare(*exec.Cmd) {}

func isShut(string) bool { return false }

// TrackStale finds nothing, as only a mount makes git go on without a file.
func (Spec) TrackStale() func() string { return func() string { return "" } }

// Watch has nothing to do, as sandbox-exec also guards the files that do not exist.
func (PassLimits) Watch(func([]string)) (finish func(), err error) { return func() {}, nil }

func memoryFile() (*os.File, error) { return nil, errNoWay }
