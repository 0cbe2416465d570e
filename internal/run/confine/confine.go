// Package confine keeps a program from keygrant's home, the desktop and other processes,
// and from changing what would undo that. It leaves the rest of the machine as it is.
//
// A [Spec] says what is shut. [Spec.Apply] starts a helper that applies it to itself and
// then becomes the program, or fails and runs nothing. [Strongest] finds by trying
// which [Level] the machine gives.
package confine

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// A Level is a way to confine. The zero Level is none.
type Level string

// The levels. An agent's shell has one written into it, so these texts must not change.
const (
	Namespaces Level = "namespaces"
	// NamespacesOnly lacks Landlock's rule for abstract sockets, which came with Linux 6.12.
	NamespacesOnly Level = "namespaces-only"
	Seatbelt       Level = "sandbox-exec"
)

// ForCommands is set where single commands are confined. On macOS only a whole agent
// is, as sandbox-exec breaks the tools that use it themselves.
const ForCommands = runtime.GOOS == "linux"

// NotCovered are the ways out that no level shuts.
const NotCovered = "code left for you to run later, such as a git hook, or Docker's socket"

// Describe says what a level is, and what it costs.
func (l Level) Describe() string {
	return map[Level]string{
		"":             "none for single commands, as this system does not allow it",
		Namespaces:     "by namespaces",
		NamespacesOnly: "by namespaces, but X11 windows stay within reach",
		Seatbelt:       "by sandbox-exec",
	}[l]
}

const (
	// variable holds the home that confined code is kept from.
	variable = "KEYGRANT_CONFINED"
	// marker is all that a covered home holds.
	marker = "confined"
)

// ErrInside means that this process is confined.
var ErrInside = errors.New("this shell is confined, and cannot reach keygrant's home: " +
	"an agent uses the MCP tool run_with_secrets, and a person runs keygrant in a terminal of their own")

// Inside reports whether this process is kept from a home.
func Inside(home string) bool {
	_, err := os.Stat(filepath.Join(home, marker))
	return err == nil || os.Getenv(variable) == home
}
