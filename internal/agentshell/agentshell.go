// Package agentshell is the shell that init gives to agents. It runs the real shell, confined where
// that is possible, and masks stored values and well-known keys in what it prints. It holds no value and no key.
package agentshell

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/moved"
	"keygrant/internal/run/confine"
)

// shellFlag is followed by a Level, which may be empty, the home, the real shell's path and its arguments. It is stored in
// the scripts that init writes, so it must not change.
const shellFlag = "--confine-shell"

// Command returns the command that runs realShell masked, and confined at level. The shell's arguments follow it. program
// is a path to keygrant that stays valid after an upgrade.
func Command(program string, level confine.Level, home, realShell string) []string {
	return []string{confine.QuickProgram(program), shellFlag, string(level), home, realShell}
}

// Test runs a shell, and returns an error unless it masks both streams, keeps them apart,
// keeps the exit status, and confines at level. It uses a made-up key.
func Test(ctx context.Context, command []string, level confine.Level, home string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	const status = 7
	key := "ghp_" + fmt.Sprintf("%x", rand.Text())[:36]
	script := fmt.Sprintf("echo out %s; echo err %[1]s >&2; exit %d", key, status)
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], []string{"-c", script})...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Run()
	switch {
	case cmd.ProcessState.ExitCode() != status:
		return fmt.Errorf("wrong exit status (%v): %s", err, strings.TrimSpace(stderr.String())) //nolint:errorlint // it may be nil
	case strings.Contains(stdout.String()+stderr.String(), key):
		return errors.New("a made-up key was not masked")
	case !strings.Contains(stdout.String(), "out ") || !strings.Contains(stderr.String(), "err "):
		return errors.New("a command's output did not arrive")
	case level == "":
		return nil
	}
	return confine.Probe(ctx, home, level, func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = command[0], slices.Concat(command, []string{"-c", shell.Join(cmd.Args)})
	})
}

// maxNamed is how many variables a hint names.
const maxNamed = 3

// MovedHint returns a hint to use run_with_secrets, if the output of a command that failed in dir names a variable that
// import moved into keygrant. Otherwise it returns "".
func MovedHint(output, dir string) string {
	names := slices.Sorted(maps.Keys(moved.Find(output, dir, func(name string) bool { return os.Getenv(name) != "" })))
	if names == nil {
		return ""
	}
	return "this shell does not have " + strings.Join(names[:min(len(names), maxNamed)], ", ") +
		", which keygrant keeps for this project. If the command needs that, run it with the MCP tool run_with_secrets."
}
