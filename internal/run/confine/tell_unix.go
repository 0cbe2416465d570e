//go:build unix

package confine

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/term"
)

var told sync.Map

// Tell tells the person, once, what the command of their exec seems to need. It does nothing for "".
func Tell(needs string) {
	if _, isTold := told.LoadOrStore(needs, true); isTold || needs == "" {
		return
	}
	end := "\n"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		end = "\r\n" // it may be raw
	}
	// The command may be in the middle of a line.
	fmt.Fprint(os.Stderr, end, "keygrant: the command is confined, and seems to need ", needs,
		". ", Remedy(needs, "If so, use `keygrant exec --unconfined`."), end)
}
