package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"keygrant/mcpserver/elicit"
)

// offerLink passes a link to the next call that waits for the job.
func (j *job) offerLink(link *elicit.Link) {
	j.link.Store(link)
	select {
	case j.links <- link:
	case <-link.Context.Done():
	}
}

// askToOpen sends a link to the client in a request, which may outlive the call that ctx belongs to.
func askToOpen(ctx context.Context, link *elicit.Link) {
	core := server.ServerFromContext(ctx)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	link.Ask(func(params mcp.ElicitationParams) string {
		result, _ := core.RequestElicitation(ctx, mcp.ElicitationRequest{Params: params})
		return actionOf(result)
	}, func(method string, params map[string]any) {
		_ = core.SendNotificationToClient(ctx, method, params)
		cancel()
	})
}

func actionOf(result *mcp.ElicitationResult) string {
	if result == nil {
		return ""
	}
	return string(result.Action)
}

// resume handles a call that carries the client's answer to a link, and returns its job. It returns nil for any other call.
func (s *service) resume(c *call) (*job, error) {
	if c.request.Params.RequestState == "" {
		return nil, nil
	}
	j, err := s.jobs.find(c.request.Params.RequestState)
	if err != nil {
		return nil, err
	}
	if link := j.link.Load(); link != nil {
		link.Answer(actionOf(server.ElicitationResponse(c.request.Params.InputResponses, elicit.Key)))
	}
	return j, nil
}
