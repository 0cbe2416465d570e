package broker

import (
	"context"
	"errors"

	"keygrant/broker/internal/plan"
	"keygrant/internal/command/shell"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
)

// An ExecRequest is a person's command. It asks every time.
type ExecRequest plan.Exec

// Exec runs a person's command once it is approved, or at once if it needs nothing released.
func (b *Broker) Exec(ctx context.Context, r ExecRequest) (run.Exit, error) {
	o, err := b.serve(ctx, r, r.Caller, r.Launcher)
	if o.plan.NeedsNoApproval {
		r.Caller.Tell("no stored secret is needed, so it runs without a prompt")
		return b.runWithout(ctx, o.plan, r.Launcher, nil)
	}
	return noteRecall(o.exit), err
}

// ExecInside is Exec for a process that is kept from the home. It can run only what needs nothing released.
func (b *Broker) ExecInside(ctx context.Context, r ExecRequest) (run.Exit, error) {
	p, err := r.plan(ctx, plan.Input{Catalog: &secrets.Catalog{}, Text: r.text()})
	if !errors.Is(err, ErrNothingToRelease) {
		return run.Exit{}, confine.ErrInside
	}
	return b.runWithout(ctx, p, r.Launcher, nil)
}

func (r ExecRequest) text() string { return shell.Join(r.Args) }

func (r ExecRequest) plan(ctx context.Context, in plan.Input) (*plan.Plan, error) {
	return plan.ForExec(ctx, in, plan.Exec(r))
}

func (ExecRequest) action(j *job) (action, error) {
	v := j.facts().Review()
	return singleAction{j, v, v.ForExec()}, nil
}

func (ExecRequest) deliver(_ context.Context, r *release) (*delivery, error) { return r.toProgram() }

func (r ExecRequest) mask(released *release, standIns redact.Held) *redact.Set {
	switch {
	case r.NoRedact:
		return nil
	case released.plan.Hosts == nil:
		return redact.NewSet(released.held) // this process releases nothing else
	}
	return released.outputMask(standIns)
}
