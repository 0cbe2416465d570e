package mcpserver

import (
	"context"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/broker"
	"keygrant/mcpserver/elicit"
)

// A jobFunc does the work of a job.
type jobFunc func(context.Context, *job) (outcome, error)

// runJob starts do as a job, or joins the job of an identical call, and waits for it.
func (s *service) runJob(ctx context.Context, c *call, identity string, wait time.Duration, do jobFunc) (*mcp.CallToolResult, error) {
	j, err := s.resume(c)
	if j == nil && err == nil {
		s.jobs.retireOutdated(ctx, identity)
		j, err = s.jobs.join(identity, do)
	}
	if err != nil {
		return nil, err
	}
	result := c.await(ctx, j, wait)
	if j.finished() && j.ended.Before(c.began) && j.commandFailed() {
		// The agent may have fixed a file that is not pinned, such as an imported one.
		result.Content = append(result.Content, mcp.NewTextContent("keygrant: this is the result of your earlier identical call. "+
			"Call again to run the command again."))
	}
	return result, nil
}

func (c *call) caller(j *job, reason string) broker.Caller {
	caller := broker.Caller{Client: c.client, Reason: reason, Progress: j.setProgress, Warning: j.warn}
	if c.opensLinks {
		caller.OpenURL = elicit.Opener(j.offerLink)
	}
	return caller
}

// await waits up to wait for a job, sends progress meanwhile, and returns the call's result.
// Cancelling the call may stop the job: see leave.
func (c *call) await(ctx context.Context, j *job, wait time.Duration) *mcp.CallToolResult {
	deadline, tick := time.After(wait), time.Tick(5*time.Second)
	var warned <-chan time.Time
	for {
		now, hasWarnings, changed := j.watch()
		if now.state == awaitingApproval || now.state == running && time.Since(c.began) > time.Second {
			c.progress(ctx, now.text)
		}
		if warned == nil && hasWarnings {
			warned = time.After(time.Second) // the command may end meanwhile, which saves a call
		}
		select {
		case <-changed:
			continue
		case <-tick:
			continue
		case link := <-j.links:
			if c.modern {
				j.leave(false)
				return link.Result(j.id)
			}
			go askToOpen(ctx, link)
			continue
		case <-ctx.Done():
			j.leave(true)
			return errorResult(ctx.Err())
		case <-j.done:
		case <-deadline:
		case <-warned:
		}
		finished := j.finished()
		if finished {
			j.retired.Store(true)
		}
		j.leave(false)
		return j.report(finished)
	}
}
