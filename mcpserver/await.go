package mcpserver

import (
	"context"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/broker"
	"keygrant/mcpserver/elicit"
)

// A jobFunc is what a job does.
type jobFunc func(context.Context, *job) (outcome, error)

// work does something as a job, unless an identical call already has, and waits for it.
func (s *service) work(ctx context.Context, c *call, identity string, wait time.Duration, do jobFunc) (*mcp.CallToolResult, error) {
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
		// What was fixed meanwhile may be a file that is not pinned, such as an imported one.
		result.Content = append(result.Content, mcp.NewTextContent("keygrant: this is the result of your earlier identical call. "+
			"Call again to run the command anew."))
	}
	return result, nil
}

func (c *call) caller(j *job, reason string) broker.Caller {
	caller := broker.Caller{Client: c.client, Reason: reason, Progress: j.setProgress, Warning: j.warn}
	if c.opensLinks {
		caller.OpenURL = elicit.Opener(j.carry)
	}
	return caller
}

// await waits for a job on behalf of one call. A cancelled call takes the job
// with it, unless another call waits for it too.
func (c *call) await(ctx context.Context, j *job, wait time.Duration) *mcp.CallToolResult {
	deadline, tick := time.After(wait), time.Tick(5*time.Second)
	var warned <-chan time.Time
	for {
		now, hasWarnings, changed := j.watch()
		if now.state == awaitingApproval || now.state == running && time.Since(c.began) > time.Second {
			c.progress(ctx, now.text)
		}
		if warned == nil && hasWarnings {
			warned = time.After(time.Second) // a command that is about to end gets one result, and not two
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
			return failure(ctx.Err())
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
