package integration

import (
	"strconv"
	"strings"
	"syscall"
)

const (
	configDir = "Library/Application Support"
	// The usual one is too long for a socket's path, and /tmp is a link.
	shortTempDir = "/private/tmp"
	// parentsArguments is a command that prints those of its shell's parent.
	parentsArguments = "ps -ww -o args= -p $PPID"
)

// withoutDialog keeps the dialog off the screen of the person who runs the tests.
var withoutDialog = []string{"SSH_CONNECTION=127.0.0.1 1 127.0.0.1 22"}

var systemRoles map[string]func()

// No desktop can be made for a test here.
type desktop struct{}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// state returns the letters that ps shows for a process, or "" if there is none.
func (w *world) state(pid int) string {
	out, _ := w.command("/bin/ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(out))
}

func (w *world) hasEnded(pid int) bool {
	state := w.state(pid)
	return state == "" || strings.HasPrefix(state, "Z")
}

func (w *world) isStopped(pid int) bool { return strings.HasPrefix(w.state(pid), "T") }

func (w *world) askedAtDesktop(...string) question { panic("a test on macOS has no desktop") }
