//go:build unix

package run

import (
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"keygrant/internal/redact"
	"keygrant/internal/run/subprocess"
)

// Attached runs a command on keygrant's own streams, and forwards signals to it.
//
// A command that is masked at a terminal gets a pseudo-terminal, to which the keyboard is relayed. Any other command
// stays in keygrant's process group and reads keygrant's input directly.
type Attached struct {
	// Requester is the ID of the confined process that owns these streams, if keygrant runs on its behalf.
	Requester int
	// Handoff is set for an agent's shell, and turns off the hints that are meant for a person. If it is nil, the output
	// of background processes is discarded once the command has ended.
	Handoff Handoff
}

// Start implements Launcher.
func (l Attached) Start(ctx context.Context, c Command, mask *redact.Set) (wait func() Exit, err error) {
	a := &attachedRun{cmd: c.unconfined(), out: outputs{mask: mask, handoff: l.Handoff}, requester: requester(l.Requester)}
	if l.Handoff == nil {
		a.out.handoff = discard
		if c.Confine != nil {
			a.hints = &hintWriter{}
		}
	}
	defer a.out.closeChildEnds()
	a.cmd.Stdin, a.cmd.Stdout, a.cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	a.cmd.SysProcAttr = subprocess.DiesWithParent()
	if mask != nil {
		if err := a.maskOutputs(); err != nil {
			return nil, err
		}
		// A write to a closed output must fail, not end keygrant, so that the command gets the SIGPIPE.
		signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	}
	signals := newForwarder(a.keyboard == nil)
	stop := watchForStop(c.Revocation)
	ended, err := a.start(ctx, c)
	if err != nil {
		signals.close()
		stop.close()
		return nil, err
	}
	return func() Exit {
		go signals.forward(a.cmd.Process, a.resize)
		done := make(chan struct{})
		defer close(done)
		if a.keyboard != nil {
			defer a.keyboard.relay()()
			go watchSession(a.cmd.Process.Pid, c.MayRun, done)
		} else {
			go a.requester.mirrorStops(c.Revocation.processesOf(a.cmd.Process.Pid), done)
		}
		exit := c.Revocation.waitOrEnd(ended, func() []int { return c.Revocation.end(a.cmd.Process.Pid, a.keyboard != nil) })
		signals.close()
		exit = a.out.finishAttached(exit, stop)
		a.hints.explain(exit)
		return exit
	}, nil
}

func (a *attachedRun) start(ctx context.Context, c Command) (wait func() Exit, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if a.keyboard != nil {
		wait, err = c.startUnderLeader(a.cmd, a.keyboard.suspend)
	} else {
		c.confine(a.cmd)
		a.cmd, err = start(a.cmd)
		wait = func() Exit { return waitFor(a.cmd) }
	}
	if err != nil {
		return nil, startError(c, err)
	}
	return wait, nil
}

// An attachedRun is the state of one command that Attached has started.
type attachedRun struct {
	cmd       *exec.Cmd
	out       outputs
	terminals []*pseudoTerminal
	keyboard  *keyboard
	requester requester
	// hints is nil unless the command is confined.
	hints *hintWriter
}

// maskOutputs sends the command's standard output and standard error through the mask.
func (a *attachedRun) maskOutputs() (err error) {
	interactive := isTerminal(os.Stdout) && isTerminal(os.Stdin)
	isMerged := SameFile(os.Stdout, os.Stderr)
	stdout, err := a.maskedFile(os.Stdout, interactive, isMerged)
	if err != nil {
		return err
	}
	if interactive {
		a.cmd.Stdin, a.keyboard = stdout, &keyboard{to: a.terminals[0], requester: a.requester, echo: a.out.streams[0].masked}
		a.cmd.SysProcAttr.Setsid, a.cmd.SysProcAttr.Setctty = true, true
	}
	// If both streams go to the same place, they share one file, which keeps them in order.
	a.cmd.Stdout, a.cmd.Stderr = stdout, stdout
	if !isMerged {
		a.cmd.Stderr, err = a.maskedFile(os.Stderr, false, true)
	}
	return err
}

// maskedFile returns a file for the command to write to, whose content is masked and written to dst. It is a terminal
// if dst is one, and otherwise a pipe.
func (a *attachedRun) maskedFile(dst *os.File, interactive, hasErrors bool) (*os.File, error) {
	var to io.Writer = dst
	if hasErrors && a.hints != nil {
		a.hints.File, to = dst, a.hints
	}
	if !isTerminal(dst) {
		return a.out.pipe(to)
	}
	terminal, childEnd, err := openTerminalLike(dst, interactive)
	if err != nil {
		return nil, err
	}
	a.terminals = append(a.terminals, terminal)
	a.out.add(terminal.master, childEnd, to)
	return childEnd, nil
}

func (a *attachedRun) resize() {
	for _, terminal := range a.terminals {
		terminal.resize()
	}
	if a.keyboard == nil && len(a.terminals) > 0 {
		_ = a.cmd.Process.Signal(unix.SIGWINCH) // it may have read the size before it was updated
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
