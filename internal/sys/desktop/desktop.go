// Package desktop finds the user's display and session bus when a client has
// left them out of the environment.
package desktop

import (
	"os"
	"strings"
)

// Variables are those that lead to the desktop on Linux.
var Variables = []string{"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"}

// DropUnexpanded unsets each of names whose value is a reference, such as ${NAME}, that a client failed to expand.
func DropUnexpanded(names ...string) {
	for _, name := range names {
		if value := os.Getenv(name); strings.HasPrefix(value, "${") || value == "$"+name {
			_ = os.Unsetenv(name)
		}
	}
}
