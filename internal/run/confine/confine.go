// Package confine blocks a program's access to keygrant's home, the desktop and other processes, and stops it from
// changing the files that would undo that. The rest of the machine stays accessible.
//
// A [Spec] says what is blocked. [Spec.Apply] makes a command start through a helper, which confines itself and then
// executes the program. If confinement fails, nothing runs. [Detect] tests which [Level] the machine supports.
package confine

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// A Level is a confinement mechanism. The zero Level means no confinement.
type Level string

// The levels. An agent's shell has one written into it, so these texts must not change.
const (
	Namespaces Level = "namespaces"
	// NamespacesOnly lacks Landlock's rule for abstract sockets, which came with Linux 6.12.
	NamespacesOnly Level = "namespaces-only"
	Seatbelt       Level = "sandbox-exec"
)

// ForCommands is true on systems where single commands are confined. On macOS only whole agents and commands under a
// pass are, since sandbox-exec cannot nest and so breaks the tools that use it themselves.
const ForCommands = runtime.GOOS == "linux"

// NotCovered names the ways to escape that no level blocks.
const NotCovered = "code left for you to run later, such as a git hook, or Docker's socket"

// Describe returns the level's mechanism and its weakness, for a person to read.
func (l Level) Describe() string {
	return map[Level]string{
		"":             "none for single commands, as this system does not allow it",
		Namespaces:     "by namespaces",
		NamespacesOnly: "by namespaces, but X11 windows stay within reach",
		Seatbelt:       "by sandbox-exec",
	}[l]
}

const (
	// confinedVariable is set for confined code. It holds the path of the blocked home.
	confinedVariable = "KEYGRANT_CONFINED"
	// markerFile is the only file that confined code sees in the home.
	markerFile = "confined"
)

// ErrInside means that this process is confined.
var ErrInside = errors.New("this shell is confined, and cannot reach keygrant's home: " +
	"an agent uses the MCP tool run_with_secrets, and a person runs keygrant in a terminal of their own")

// Inside reports whether this process is confined, with home blocked.
func Inside(home string) bool {
	_, err := os.Stat(filepath.Join(home, markerFile))
	return err == nil || os.Getenv(confinedVariable) == home
}
