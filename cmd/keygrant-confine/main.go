// Command keygrant-confine confines a program and then executes it. It is also the shell that agents are given.
// keygrant can do the same, but starts several times more slowly, and this runs for each of an agent's commands. To
// start faster still, its runtime does not look for a container's CPU limit.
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
