//go:build linux || windows

package dialog

import (
	"os"

	"golang.org/x/term"

	"keygrant/internal/run/confine"
)

// startedByHand reports whether the person has just typed keygrant's command. Without the
// focus, their passphrase would follow it into the terminal.
func startedByHand() bool {
	if os.Getenv(confine.AgentDirVariable) != "" { // confined code chose the streams
		return false
	}
	return term.IsTerminal(int(os.Stdin.Fd())) || term.IsTerminal(int(os.Stdout.Fd()))
}
