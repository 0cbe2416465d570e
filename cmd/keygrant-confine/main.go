// Command keygrant-confine confines a program, and then becomes it. keygrant can do the same
// itself, but takes several times as long to start, and this runs for each of an agent's commands.
package main

import (
	"fmt"
	"os"

	"keygrant/internal/agenthook"
	"keygrant/internal/run/confine"
)

func main() {
	confine.Main()
	agenthook.Main()
	fmt.Fprintln(os.Stderr, "keygrant-confine is started by keygrant: use `keygrant confine -- PROGRAM`")
	os.Exit(2)
}
