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

// grace is how long a command has to end by itself once it is told to.
const grace = 2 * time.Second

// Captured runs a command with no input and no terminal. The command and all
// that it started end when it exits, its time is up, or the context ends.
type Captured struct {
	Stdout, Stderr io.Writer
	// Limit is zero for none.
	Limit time.Duration
	// Conversation, if set, is a server's input and output in place of none and
	// Stdout. The output is not masked here: whoever parses it must do that.
	Pipes *Pipes
}

// A Pipes is the command's ends of two pipes.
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
		out.handOver()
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
		recalled := stopped && c.Revocation.came()
		if recalled {
			survivors = c.Revocation.end(cmd.Process.Pid, false)
		}
		if timedOut || stopped {
			tree.Stop()
			if !closesWithin(ended, grace) {
				tree.Kill()
				<-ended
			}
		}
		exit.TimedOut, exit.Stopped = timedOut, stopped
		if recalled {
			exit = exit.recalled(survivors)
		}
		delivered := out.finish(timedOut || stopped || exit.signalled, ctx.Done())
		exit.LeftRunning = tree.Close() || delivered && out.isHeld()
		return c.explain(exit)
	}, nil
}
