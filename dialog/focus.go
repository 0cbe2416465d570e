//go:build linux || windows

package dialog

import (
	"os"

	"golang.org/x/term"

	"keygrant/internal/run/confine"
)

// startedFromTerminal reports whether the person has just typed a keygrant command. The dialog must then take the
// focus, or they would type their passphrase into the terminal.
func startedFromTerminal() bool {
	if os.Getenv(confine.AgentDirVariable) != "" { // confined code chose the streams
		return false
	}
	return term.IsTerminal(int(os.Stdin.Fd())) || term.IsTerminal(int(os.Stdout.Fd()))
}
