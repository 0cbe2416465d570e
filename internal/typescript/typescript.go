// Package typescript runs keygrant-ts to evaluate a config that is written in TypeScript.
//
// keygrant-ts is a separate program for two reasons. The process that holds the key must contain no compiler or interpreter.
// And only a process limit can bound the memory of a single operation.
package typescript

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"keygrant/internal/sys/disk"
)

// The limits of a script, and the exit statuses of keygrant-ts.
const (
	MaxTime   = 2 * time.Second
	MaxMemory = 128 << 20

	ScriptFailed = 1
	OutOfMemory  = 2 // Go also exits with 2 on a fatal error
	OutOfTime    = 3
)

// deadline is a wall-clock limit, in case keygrant-ts fails to enforce MaxTime.
const deadline = 30 * time.Second

// Evaluate returns a module's default export as JSON. Errors begin with name.
func Evaluate(name, source string) (string, error) {
	program, err := evaluatorPath()
	if err != nil {
		return "", fmt.Errorf("%s: finding keygrant-ts: %w", name, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, name)
	cmd.Env = []string{}
	cmd.Stdin = strings.NewReader(source)
	out, err := cmd.Output()
	switch status := cmd.ProcessState.ExitCode(); {
	case err == nil:
		return string(out), nil
	case cmd.ProcessState == nil:
		return "", fmt.Errorf("%s needs keygrant-ts in the same directory as keygrant: "+
			"install both again, or write the config in YAML (%w)", name, err)
	case status == ScriptFailed:
		return "", errors.New(string(out))
	case status == OutOfTime || ctx.Err() != nil:
		return "", fmt.Errorf("%s ran for more than its limit of %v", name, MaxTime)
	}
	return "", fmt.Errorf("%s used more than its limit of %d MiB", name, MaxMemory>>20)
}

// evaluatorPath returns the path of keygrant-ts, beside the real executable.
// It ignores PATH and symlinks, because whoever starts keygrant controls them.
func evaluatorPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	self, err = disk.Resolve(self)
	program := filepath.Join(filepath.Dir(self), "keygrant-ts")
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	return program, err
}
