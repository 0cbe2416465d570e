package broker

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/plan"
	"keygrant/broker/internal/prompt"
	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
	"keygrant/internal/command/shell"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/secrets"
)

// An AgentRequest is an agent's command. It is the only request that can get a grant for its secrets, or a pass.
type AgentRequest plan.Agent

// A Snapshot is the state of a command's secrets, programs and scripts at the time of the request.
type Snapshot struct {
	// Complete is false if the command may run something that Unchanged does not check.
	Complete bool
	// Unchanged reports whether that state still holds. It is nil if the command could not be analyzed.
	Unchanged func(context.Context) bool
}

// snapshotOf keeps no reference to the plan, because a Snapshot lives as long as the command's result.
func (b *Broker) snapshotOf(p *plan.Plan, complete bool) Snapshot {
	pinned := p.Pinned
	if pinned == nil {
		return Snapshot{}
	}
	return Snapshot{complete, func(ctx context.Context) bool { return pinned.Recheck(ctx, b.gate.Store) == nil }}
}

// RunAgent runs an agent's command once it is approved. It returns the Snapshot even with an error.
func (b *Broker) RunAgent(ctx context.Context, r AgentRequest) (run.Exit, Snapshot, error) {
	o, err := b.serve(ctx, r, r.Caller, r.Launcher)
	return o.exit, b.snapshotOf(o.plan, o.plan.NoGrantReason == ""), err
}

func (r AgentRequest) text() string {
	if r.Args != nil {
		return shell.Join(r.Args)
	}
	return r.Script
}

func (r AgentRequest) plan(ctx context.Context, in plan.Input) (*plan.Plan, error) {
	return plan.ForAgent(ctx, in, plan.Agent(r), false)
}

func (AgentRequest) action(j *job) (gate.Action, error) {
	return agentAction{j}, nil
}

func (AgentRequest) deliver(_ context.Context, r *release) (*delivery, error) {
	if err := r.checkMask(); err != nil {
		return nil, err
	}
	return r.toProgram()
}

func (AgentRequest) mask(r *release, placeholders redact.Held) *redact.Set {
	return r.forModel(r.outputMask(placeholders))
}

// An agentAction is a job that a grant or a pass may allow.
type agentAction struct{ *job }

func (a agentAction) noGrantReason() string {
	if name := a.decision.AlwaysAsks; name != "" {
		return "the policy needs an approval for each use of " + name
	}
	return a.plan.NoGrantReason
}

func (j *job) forPass() *pass.Command {
	return &pass.Command{Plan: j.plan, Policy: j.decision, Report: func() findings.Report { return j.review().Report }}
}

func (a agentAction) Scope() gate.Scope {
	s := a.job.Scope()
	s.Grant.Repeatable, s.Grant.Command = a.noGrantReason() == "", a.forPass()
	return s
}

func (a agentAction) Prompt(ctx context.Context) (p approval.Prompt, _ *pass.Pass, _ error) {
	p.Request = a.review().ForAgent(a.noGrantReason())
	uncovered := a.gate.Grants.CheckPasses(a.forPass())
	if uncovered != nil && !errors.Is(uncovered, grant.ErrNoPass) {
		prompt.ExplainPass(&p.Request, uncovered)
	}
	if _, needsReview := errors.AsType[pass.NeedsReviewError](uncovered); needsReview {
		return p, nil, nil
	}
	offer, whyNot := a.offerPass(ctx)
	switch {
	case errors.Is(whyNot, secrets.ErrChanged):
		return p, nil, whyNot
	case whyNot != nil:
		p.AddDetail(prompt.NoPass, whyNot.Error())
	default:
		p.Pass = prompt.Pass(offer, a.trail.Request.Asker, a.level)
	}
	return p, offer, nil
}

// offerPass returns the pass to offer in the command's prompt, or an error that says why there is none.
func (a agentAction) offerPass(ctx context.Context) (*pass.Pass, error) {
	offer, err := pass.Offer(a.forPass())
	if err != nil {
		return nil, err
	}
	if _, err := a.levels.forPasses(ctx); err != nil {
		return nil, fmt.Errorf("commands cannot be confined well enough: %w", err)
	}
	// This is last because it reads every env file of the project. It is repeated for each offer, because a file may have
	// gained a reference since the secret was stored.
	if err := a.markProject(ctx, a.plan); err != nil {
		return nil, err
	}
	return offer, nil
}
