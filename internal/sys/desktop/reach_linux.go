package desktop

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// CanShutAbstractSockets reports whether the kernel has Landlock's scope for them, which came with Linux 6.12.
// An X server listens on one, and no mount can cover it.
func CanShutAbstractSockets() bool {
	const firstABI = 6
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= firstABI
}

// isX11InReach reports whether confined code can connect to the X display. It has the network, so ssh's display always is.
func isX11InReach() bool {
	display := strings.TrimPrefix(os.Getenv("DISPLAY"), "unix")
	return display != "" && (display[0] != ':' || !CanShutAbstractSockets())
}

// IsWaylandOnly reports whether a dialog must keep off X11. It does not ask whether the compositor answers,
// as confined code could stop that for a moment.
func IsWaylandOnly() bool { return os.Getenv("WAYLAND_DISPLAY") != "" && isX11InReach() }

// Exposure says in a sentence how confined code could get round a prompt in this session. It is empty if no way is known.
func Exposure() string {
	address := os.Getenv(bus)
	switch {
	case strings.Contains(address, "tcp:"), strings.Contains(address, "abstract=") && !CanShutAbstractSockets():
		return "Even confined code could reach the keyring and press Allow, through the session bus."
	case isX11InReach() && !IsWaylandOnly():
		return "Even confined code could press Allow, through the X11 display."
	}
	return ""
}
