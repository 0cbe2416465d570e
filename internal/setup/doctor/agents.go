package doctor

import (
	"context"
	"errors"

	"keygrant/internal/setup/agents"
)

func (e *checker) checkAgents(ctx context.Context) {
	installed, _ := e.Machine.Pick(nil)
	if len(installed) == 0 {
		e.warn("agents", "none was found", "name yours, as in `keygrant init claude`")
	}
	for _, agent := range installed {
		plan, fix := agents.NewPlan(e.Machine), "run `keygrant init "+agent.Name+"`"
		problem := plan.Registration(agent)
		plan.Register(agent)
		switch {
		case plan.Err() != nil:
			e.fail(agent.Name, plan.Err().Error(), "correct the file, then "+fix)
		case errors.Is(problem, agents.ErrNotRegistered):
			e.warn(agent.Name, problem.Error(), fix)
		case problem != nil:
			e.fail(agent.Name, problem.Error(), fix)
		case plan.Changed() != nil:
			e.warn(agent.Name, "keygrant is registered, but these lack a setting, a deny rule or the guidance:", fix, plan.Changed()...)
		default:
			e.ok(agent.Name, "keygrant is registered")
		}
		if leaks := plan.ConfigLeaks(agent); len(leaks) > 0 {
			e.fail(agent.Name, "its config holds keys in plain text:",
				fix+" to wrap its servers, after moving to env any key that it has left in args; "+
					"for anything else, sign in instead, or start the agent under `keygrant exec`", leaks...)
		}
		if places := plan.Passthroughs(agent); len(places) > 0 {
			e.warn(agent.Name, "these are wrapped without --ask, so with no config they are a passthrough that allows every call:",
				fix+"; in an entry that you wrote yourself, put --ask after wrap", places...)
		}
		_, exceptions := plan.Servers(agent)
		for _, exception := range exceptions {
			e.warn(agent.Name, exception.Text, exception.Fix)
		}
		e.checkShell(ctx, agent)
		e.checkHooks(ctx, agent)
	}
}

func (e *checker) checkMasking(ctx context.Context, agent agents.Agent) {
	fix := "run `keygrant init " + agent.Name + "`"
	switch masks, err := agents.NewPlan(e.Machine).CheckMasking(ctx, agent); {
	case masks:
		e.ok(agent.Name, "its shell masks keys (tested)")
	case errors.Is(err, agents.ErrNotConfined):
		e.warn(agent.Name, "its shell does not mask keys", fix)
	case err != nil:
		e.fail(agent.Name, "its shell is meant to mask keys, but "+err.Error(), fix+", and change any setting named here")
	}
}

func (e *checker) checkShell(ctx context.Context, agent agents.Agent) {
	if !agent.HasShell() {
		return
	}
	e.checkMasking(ctx, agent)
	how, err := agents.NewPlan(e.Machine).CheckShell(ctx, agent)
	if err == nil {
		e.ok(agent.Name, "its shell is confined "+how)
		e.confined++
		return
	}
	e.unconfined++
	const exposed = "its own shell can reach keygrant's home and the keychain"
	switch {
	case errors.Is(err, agents.ErrNeedsLauncher):
		e.warn(agent.Name, exposed, agent.LauncherAdvice(e.Machine.OS))
	case errors.Is(err, agents.ErrNotConfined):
		e.warn(agent.Name, exposed, "run `keygrant init "+agent.Name+"`")
	default:
		e.fail(agent.Name, "its shell is meant to be confined, but "+err.Error(),
			"run `keygrant init "+agent.Name+"` and change any setting named here, or "+agent.LauncherAdvice(e.Machine.OS))
	}
}

func (e *checker) checkHooks(ctx context.Context, agent agents.Agent) {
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
