package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"time"

	"keygrant/internal/redact"
	"keygrant/internal/run/subprocess"
)

// gracePeriod is how long a command has to exit after SIGTERM, before it is killed.
const gracePeriod = 2 * time.Second

// Captured runs a command with no input and no terminal. All the processes that it started are ended when it exits,
// when Limit passes, or when the context ends.
type Captured struct {
	Stdout, Stderr io.Writer
	// Limit is the time limit, or zero for none.
	Limit time.Duration
	// Pipes, if set, are the standard input and output of an MCP server, and Stdout is not used. That output is not
	// masked here: the caller that parses it must mask it.
	Pipes *Pipes
}

// Pipes holds the command's ends of its input and output pipes.
type Pipes struct{ In, Out *os.File }

// Start implements Launcher.
func (l Captured) Start(ctx context.Context, c Command, mask *redact.Set) (wait func() Exit, err error) {
	if mask == nil {
		return nil, errors.New("captured output must be masked")
	}
	if err := c.Check(); err != nil {
		return nil, err
	}
	cmd, out := c.cmd(), &outputs{mask: mask}
	defer func() {
		out.closeChildEnds()
		if err != nil {
			out.finish(false, ctx.Done())
		}
	}()
	if l.Pipes != nil {
		cmd.Stdin, cmd.Stdout = l.Pipes.In, l.Pipes.Out
	} else if cmd.Stdout, err = out.pipe(l.Stdout); err != nil {
		return nil, err
	}
	if cmd.Stderr, err = out.pipe(l.Stderr); err != nil {
		return nil, err
	}
	tree, err := subprocess.Start(cmd)
	if err != nil {
		return nil, startError(c, err)
	}
	return func() Exit {
		var exit Exit
		ended := background(func() { exit = waitFor(cmd) })
		var timedOut, stopped bool
		select {
		case <-ended:
		case <-time.After(cmp.Or(l.Limit, math.MaxInt64)):
			timedOut = true
		case <-c.Revocation.Done:
			stopped = true
		case <-ctx.Done():
			timedOut = errors.Is(context.Cause(ctx), context.DeadlineExceeded)
			stopped = !timedOut
		}
		var survivors []int
		revoked := stopped && c.Revocation.isRequested()
		if revoked {
			survivors = c.Revocation.end(cmd.Process.Pid, false)
		}
		if timedOut || stopped {
			tree.Stop()
			if !closesWithin(ended, gracePeriod) {
				tree.Kill()
				<-ended
			}
		}
		exit.TimedOut, exit.Stopped = timedOut, stopped
		if revoked {
			exit = exit.revoked(survivors)
		}
		delivered := out.finish(timedOut || stopped || exit.signalled, ctx.Done())
		exit.LeftRunning = tree.Close() || delivered && out.isStillOpen()
		return c.addWindowsNotes(exit)
	}, nil
}
