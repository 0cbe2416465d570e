package confine

import "os/exec"

var levels []Level

func (Spec) enter(string, []string) error { return errNoWay }

// Run fails, as Windows has no way to confine without an administrator.
func (Spec) Run(*exec.Cmd) (int, error) { return 0, errNoWay }

func become(string, []string, []string) error { return errNoWay }
