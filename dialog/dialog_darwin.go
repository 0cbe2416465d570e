package dialog

import (
	"bytes"
	"context"
	"os/exec"
)

const cacheDir = "Library/Caches"

var systemDesktop = &osascript{run: runOsascript}

func findDesktop() desktop { return systemDesktop }

// runOsascript passes input on standard input, since every process can read a program's arguments.
func runOsascript(ctx context.Context, script string, input []byte) (reply, error) {
	return runProgram(ctx, &exec.Cmd{
		Path: "/usr/bin/osascript", Args: []string{"osascript", "-l", "JavaScript", "-e", script},
		Env: []string{"PATH=/usr/bin:/bin", "LANG=en_US.UTF-8"}, Stdin: bytes.NewReader(input),
	}, nil)
}
