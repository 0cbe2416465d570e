package mcpserver

import (
	"context"
	"fmt"
	"time"

	"keygrant/internal/sys/proc"
)

// idleLimit is how long a command with no timeout keeps running after the last call that waited for it.
const idleLimit = 10 * time.Minute

// limitTo records which limit will end the command.
// If timeout is zero, the returned context times out once no call has waited for the command for idleLimit.
func (j *job) limitTo(ctx context.Context, timeout time.Duration) context.Context {
	j.mu.Lock()
	defer j.mu.Unlock()
	if timeout > 0 {
		j.limit = fmt.Sprintf("It is stopped %v s after it started (timeout_seconds).", timeout.Seconds())
		return ctx
	}
	j.limit = fmt.Sprintf("It keeps running as long as you call wait_for_job at least every %v minutes.", idleLimit.Minutes())
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer cancel(context.DeadlineExceeded)
		for left := idleLimit; left > 0 && proc.Sleep(ctx, left); {
			left = idleLimit - j.idleFor()
		}
	}()
	return ctx
}

// idleFor returns how long the command has run with no call waiting for it.
func (j *job) idleFor() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waiters > 0 || j.status.state != running {
		return 0
	}
	return time.Since(j.idleSince)
}

// progressText tells the agent the job's status, and which limit will end it.
func (j *job) progressText() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	text := fmt.Sprintf(`not finished: %s. Call wait_for_job or stop_job with {"job": %q}.`, j.status.text, j.id)
	if j.status.state == running && j.limit != "" {
		text += " " + j.limit
	}
	return text
}

// timeoutText says which limit ended a command. timeout is zero if the agent gave none.
func timeoutText(timeout time.Duration) string {
	if timeout > 0 {
		return fmt.Sprintf("timed out: the command was stopped after %v s (timeout_seconds)", timeout.Seconds())
	}
	return fmt.Sprintf("timed out: the command was stopped, as no call had waited for it for %v minutes. "+
		"To keep one running, call wait_for_job more often, or give timeout_seconds.", idleLimit.Minutes())
}
