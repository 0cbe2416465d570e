package desktop

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// CanBlockAbstractSockets reports whether Landlock can block abstract sockets, which needs Linux 6.12. An X server
// listens on one, and no mount can hide it.
func CanBlockAbstractSockets() bool {
	const firstABI = 6
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= firstABI
}

// isX11Reachable reports whether confined code can connect to the X display. It can always reach one on TCP, such as ssh's.
func isX11Reachable() bool {
	display := strings.TrimPrefix(os.Getenv("DISPLAY"), "unix")
	return display != "" && (display[0] != ':' || !CanBlockAbstractSockets())
}

// IsWaylandOnly reports whether a dialog must not use X11. It does not test whether the compositor answers, because
// confined code could make that fail for a moment.
func IsWaylandOnly() bool { return os.Getenv("WAYLAND_DISPLAY") != "" && isX11Reachable() }

// Exposure returns a warning if confined code could bypass a prompt in this session, or "" if no way is known.
func Exposure() string {
	address := os.Getenv(bus)
	switch {
	case strings.Contains(address, "tcp:"), strings.Contains(address, "abstract=") && !CanBlockAbstractSockets():
		return "Even confined code could reach the keyring and press Allow, through the session bus."
	case isX11Reachable() && !IsWaylandOnly():
		return "Even confined code could press Allow, through the X11 display."
	}
	return ""
}
