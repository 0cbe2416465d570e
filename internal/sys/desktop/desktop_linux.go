package desktop

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	bus        = "DBUS_SESSION_BUS_ADDRESS"
	runtimeDir = "XDG_RUNTIME_DIR"
)

// Recover sets the variables that are missing. One that is set, even to nothing, stays.
//
// A server copies them from its nearest ancestor that has them, which is the client that left them out. It never
// guesses a display: under SSH, the dialog would appear on a screen that nobody is watching.
func Recover(server bool) {
	for pid := range ancestors {
		if !server || !isAnyMissing() {
			break
		}
		theirs := environOf(pid, Variables...)
		if lacksDisplay() {
			fill(theirs, "DISPLAY", "WAYLAND_DISPLAY")
		}
		if theirs["DISPLAY"] == os.Getenv("DISPLAY") {
			fill(theirs, "XAUTHORITY")
		}
		fill(theirs, bus, runtimeDir)
	}
	// This is where systemd puts the bus.
	dir := os.Getenv(runtimeDir)
	if server {
		dir = cmp.Or(dir, fmt.Sprint("/run/user/", os.Getuid()))
	}
	if dir == "" || os.Getenv(bus) != "" {
		return
	}
	if info, err := os.Stat(dir + "/bus"); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Setenv(bus, "unix:path="+dir+"/bus")
	}
}

// Inherited returns a variable, from this process or else the nearest of its ancestors that has it.
func Inherited(name string) string {
	value := os.Getenv(name)
	for pid := range ancestors {
		if value != "" {
			break
		}
		value = environOf(pid, name)[name]
	}
	return value
}

// ancestors yields this process's nearest ancestors, its parent first.
func ancestors(yield func(pid int) bool) {
	for pid, n := os.Getppid(), 0; pid > 1 && n < 8 && yield(pid); n++ {
		pid = parentOf(pid)
	}
}

// isAnyMissing reports whether a variable is missing that an ancestor could supply.
func isAnyMissing() bool {
	if os.Getenv("DISPLAY") != "" && isUnset("XAUTHORITY") {
		return true
	}
	return isUnset(bus) || isUnset(runtimeDir) || lacksDisplay()
}

func lacksDisplay() bool { return isUnset("DISPLAY") && os.Getenv("WAYLAND_DISPLAY") == "" }

func isUnset(name string) bool {
	_, set := os.LookupEnv(name)
	return !set
}

func fill(from map[string]string, names ...string) {
	for _, name := range names {
		if isUnset(name) && from[name] != "" {
			_ = os.Setenv(name, from[name])
		}
	}
}

func environOf(pid int, names ...string) map[string]string {
	env := map[string]string{}
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	for pair := range bytes.SplitSeq(data, []byte{0}) {
		if name, value, _ := bytes.Cut(pair, []byte("=")); slices.Contains(names, string(name)) {
			env[string(name)] = string(value)
		}
	}
	return env
}

// parentOf returns the parent of pid, or 0 if pid belongs to another user, as sshd and sudo do.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	if parent, err := strconv.Atoi(number); err == nil && strings.Contains(rest, fmt.Sprintf("\nUid:\t%d\t", os.Getuid())) {
		return parent
	}
	return 0
}
