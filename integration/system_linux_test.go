package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	configDir    = ".config"
	shortTempDir = ""
	// parentsArguments is a command that prints those of its shell's parent.
	parentsArguments = "cat /proc/$PPID/cmdline"
)

// withoutDialog is empty, as an empty DISPLAY is enough here.
var withoutDialog []string

var systemRoles = map[string]func(){
	"go-client": goClient, "timed-client": timedClient, "echo": echoServer, "without": runWithout, "pass": runUnderPass,
}

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

func (w *world) hasEnded(pid int) bool {
	stat := w.read(fmt.Sprintf("/proc/%d/stat", pid))
	return stat == "" || strings.Contains(stat, ") Z ")
}

func (w *world) isStopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	return !slices.ContainsFunc(threads, func(stat string) bool { return !strings.Contains(w.read(stat), ") T ") })
}

func (w *world) askedAtDesktop(texts ...string) question {
	w.t.Helper()
	return w.dialog(texts...)
}
