package doctor

import (
	"context"
	"errors"

	"keygrant/internal/setup/agents"
)

func (e *examination) checkHooks(ctx context.Context, agent agents.Agent) {
	fix, err := agents.NewPlan(e.Machine).CheckHooks(ctx, agent)
	switch {
	case err == nil:
		e.ok(agent.Name, "its hooks mask secrets (tested)")
	case errors.Is(err, agents.ErrHooksUnsupported):
	case errors.Is(err, agents.ErrHooksMissing), errors.Is(err, agents.ErrHooksUntrusted):
		e.warn(agent.Name, "its own tools can show a secret, as "+err.Error(), fix)
	default:
		e.fail(agent.Name, "its tools are meant to be masked, but "+err.Error(), fix)
	}
}
