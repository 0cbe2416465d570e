//go:build !linux

package confine

import "os/exec"

func (Spec) prepare(*exec.Cmd) {}

func isShut(string) bool { return false }

func runGuard([]string) error { return errNoWay }
