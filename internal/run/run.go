// Package run starts a command that has been approved, and masks its output.
//
// [Attached] runs it on keygrant's own streams, as if a person had typed it.
// [Captured] runs it for an agent: no input, a time limit, and nothing left behind.
package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"keygrant/internal/redact"
	"keygrant/internal/run/confine"
)

// A Command is a program with its arguments, directory, environment and confinement.
type Command struct {
	Path string
	Args []string // with the program's name first
	Dir  string
	Env  []string
	// Uses lists how the command passes its secrets on. On Windows, some of those ways alter some values.
	Uses []Use
	// Confine, if set, rewrites the exec.Cmd so that it starts confined.
	Confine    func(*exec.Cmd)
	Revocation Revocation
	// MayRun, if set, is called for each process on the command's pseudo-terminal. If it returns false, that is killed.
	MayRun func(args, env []string) bool
	// Spec is what Confine applies.
	Spec confine.Spec
	// Remote is set, in place of a program, for a remote MCP server. Sends names the secrets that it adds to each
	// request. Remote is an http.RoundTripper, but importing net/http would slow each start of keygrant-confine.
	Remote any
	Sends  []string

	// These are set for a shell on Windows.
	shell  Shell
	script string
}

// A Launcher is a way to run a command.
type Launcher interface {
	// Start starts the command and returns a function that waits for it and its
	// output. A nil mask leaves the output as it is.
	Start(ctx context.Context, c Command, mask *redact.Set) (wait func() Exit, err error)
}

// An Exit says how a command ended.
type Exit struct {
	// Status is the exit status, or 128+N after signal N.
	Status int
	// TimedOut and Stopped are set when keygrant ended the command.
	TimedOut, Stopped bool
	// Revoked is set, along with Stopped, if a Revocation ended it.
	Revoked bool
	// LeftRunning is set if a captured command left a process behind, which was then ended.
	LeftRunning bool
	// Damaged is set if the output is incomplete or corrupted by masking, or if a build contains a placeholder.
	Damaged bool
	// Notes explain what keygrant did to the command's output and requests.
	Notes []string
	// Confinement is the level that it ran under, and UnderPass is set if a pass confined it further.
	Confinement confine.Level
	UnderPass   bool
	// OutputErr is set if standard output could not be written, other than because its reader had gone.
	OutputErr error
	signalled bool
}

// Signal returns the signal that ended the command, or 0.
func (e Exit) Signal() int {
	if e.signalled {
		return e.Status - 128
	}
	return 0
}

// A StartError means that the command did not start.
type StartError struct {
	Program string
	Err     error
}

func (e *StartError) Error() string {
	if e.NotFound() {
		return e.Program + ": command not found"
	}
	return fmt.Sprintf("%s cannot be run: %v", e.Program, e.Err)
}

// NotFound reports whether the program is missing, as opposed to present but not runnable.
func (e *StartError) NotFound() bool {
	return errors.Is(e.Err, fs.ErrNotExist) || errors.Is(e.Err, exec.ErrNotFound)
}

func startError(c Command, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &StartError{Program: c.Args[0], Err: err}
}

// waitFor waits for a command that has started.
func waitFor(cmd *exec.Cmd) Exit {
	_ = cmd.Wait() // the status is read from ProcessState
	return exitWith(cmd.ProcessState.Sys().(syscall.WaitStatus))
}

func exitWith(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Status: 128 + int(status.Signal()), signalled: true}
	}
	return Exit{Status: status.ExitStatus()}
}

// background runs work on a goroutine, and returns a channel that is closed when it ends.
func background(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

func closesWithin(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// GivenVariable tells a nested exec what the outer command was given: the environment's name, and then VARIABLE:TAG
// for each secret. Forging it releases nothing: at worst, the nested exec goes without a secret.
const GivenVariable = "KEYGRANT_GIVEN"

// ShellVariable holds PROJECT:ENVIRONMENT in the shell that exec opens, for use in the shell's prompt.
const ShellVariable = "KEYGRANT_SHELL"

// Given reports whether this process is inside a command that keygrant ran. It returns the variables that hold or list its secrets.
func Given() (variables []string, isInCommand bool) {
	for word := range strings.FieldsSeq(os.Getenv(GivenVariable)) {
		if variable, _, isSecret := strings.Cut(word, ":"); isSecret {
			variables = append(variables, variable)
		}
	}
	return append(variables, GivenVariable, ShellVariable), variables != nil || os.Getenv(requestVariable) != ""
}
