// Command keygrant-confine confines a program and then becomes it, and is the shell that agents are given.
// keygrant can do the same itself, but takes several times as long to start, and this runs for each of an agent's commands.
// For the same reason, its runtime does not look for a container's CPU limit.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"fmt"
	"os"

	"keygrant/internal/agenthook"
	"keygrant/internal/agentshell"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

func main() {
	confine.Main()
	agenthook.Main()
	run.Main()
	agentshell.Main()
	fmt.Fprintln(os.Stderr, "keygrant-confine is started by keygrant: use `keygrant confine -- PROGRAM`")
	os.Exit(2)
}
