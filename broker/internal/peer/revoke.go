package peer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keygrant/internal/sys/control"
	"keygrant/internal/sys/proc"
)

// stopTimeout is how long to wait for stopped commands to end. They are killed long before that.
const stopTimeout = 15 * time.Second

// A Result is what a revocation did in every process.
type Result struct {
	// Voided is the number of grants that it ended, and Passes the number of passes.
	Voided, Passes int
	// Stopped are the commands that it stopped. Holding are the matching commands that still run.
	Stopped, Holding []control.Running
	// Unreached says which processes did not answer. They will find the revocation in the file.
	Unreached error
}

// Revoke sends a revocation to every process, and waits for the commands that it stops.
func (n *Node) Revoke(ctx context.Context, r control.Revocation) (result Result, err error) {
	// Use both the file and the sockets. Either is enough, so a full disk or a stuck process cannot prevent a revocation.
	fileErr := n.Grants.WriteRevocation(ctx, r)
	replies, callErr := n.CallAll(ctx, control.Message{Revoke: &r})
	if r.Stop {
		// Write this after the calls. Otherwise a command could end before its process reports it.
		fileErr = errors.Join(fileErr, n.Grants.WriteStop(context.WithoutCancel(ctx), r))
	}
	result.Unreached = callErr
	for _, reply := range replies {
		result.Voided += reply.Voided
		result.Passes += reply.Passes
		for _, command := range reply.Commands {
			if command.Stopping && n.awaitEnd(ctx, command) {
				result.Stopped = append(result.Stopped, command)
			} else {
				result.Holding = append(result.Holding, command)
			}
		}
	}
	if fileErr != nil && callErr != nil {
		return result, fmt.Errorf("some grants may not be revoked: %w", errors.Join(fileErr, callErr))
	}
	return result, nil
}

// awaitEnd reports whether a command that is being stopped ends in time.
func (n *Node) awaitEnd(ctx context.Context, command control.Running) bool {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for n.mayRun(ctx, command) {
		if !proc.Sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

func (n *Node) mayRun(ctx context.Context, command control.Running) (runs bool) {
	conns, err := control.DialAll(n.Home)
	runs = err != nil
	for _, conn := range conns {
		if conn.PID == command.Process {
			reply, err := conn.Call(ctx, control.Message{Status: true})
			isCommand := func(r control.Running) bool { return r.ID == command.ID }
			if err != nil || reply.Process != nil && slices.ContainsFunc(reply.Process.Running, isCommand) {
				runs = true
			}
		}
		conn.Close()
	}
	return runs
}
