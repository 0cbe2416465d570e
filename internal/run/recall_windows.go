package run

import (
	"os/exec"
	"strconv"
)

// end ends the command at root and its descendants. Windows has no way to ask them first.
func (Recall) end(root int, _ bool) (survivors []int) {
	taskkill := &exec.Cmd{Path: inSystem("taskkill.exe"), Args: []string{"taskkill", "/T", "/F", "/PID", strconv.Itoa(root)}}
	_ = taskkill.Run() // it fails if the command has just ended; the caller kills the command itself too
	return nil
}
