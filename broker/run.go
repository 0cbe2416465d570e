package broker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/plan"
	"keygrant/broker/internal/prompt"
	"keygrant/broker/internal/rules"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/project/moved"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// A Request asks to give secrets to a command or a server. Its methods are the only difference between its kinds.
type Request interface {
	// text returns the request as the prompt shows it.
	text() string
	plan(context.Context, plan.Input) (*plan.Plan, error)
	// action returns the action to pass to Authorize.
	action(*job) (gate.Action, error)
	deliver(context.Context, *release) (*delivery, error)
	// mask returns the mask for the output, or nil for no masking.
	mask(r *release, placeholders redact.Held) *redact.Set
}

var _ = []Request{ExecRequest{}, AgentRequest{}, StoreRequest{}, ServerRequest{}, RemoteRequest{}}

// An outcome holds the results of the steps that a request reached. Its plan is never nil.
type outcome struct {
	plan   *plan.Plan
	action gate.Action
	exit   run.Exit
}

// serve takes a request through its six steps. It starts again if the store changes before a value is released.
func (b *Broker) serve(ctx context.Context, r Request, caller Caller, launcher run.Launcher) (outcome, error) {
	ctx = WithPerson(ctx, caller.Tell)
	o, trail := outcome{plan: &plan.Plan{}}, b.gate.Begin(r.text(), caller)
	_ = b.gate.Keeper.UpdateFingerprints(ctx) // before any record is written; doctor reports a file that stays incomplete
	err := b.gate.Store.WithRetry(func(catalog *secrets.Catalog) (err error) {
		// 1. Plan.
		o.plan, err = r.plan(ctx, b.input(catalog, r, caller))
		describe(trail, o.plan)
		if err != nil {
			return err
		}

		// 2. Decide.
		j, err := b.decide(ctx, o.plan, trail)
		if err != nil {
			return err
		}
		if o.action, err = r.action(j); err != nil {
			return err
		}

		// 3. Ask.
		approved, err := b.gate.Authorize(ctx, o.action)
		if err != nil {
			return err
		}

		// 4. Deliver.
		released, err := j.open(ctx, approved)
		var d *delivery
		if err == nil {
			d, err = r.deliver(ctx, released)
		}

		// 5. Run.
		var wait func() run.Exit
		if err == nil {
			wait, err = released.start(ctx, launcher, d, r.mask(released, d.Placeholders))
		}
		approved.Done(err) // revocations wait until here
		if err != nil {
			return err
		}
		caller.Tell(Running)
		o.exit = wait()

		// 6. Record.
		recordExit(trail, o.exit)
		return nil
	})
	if err != nil && !o.plan.NeedsNoApproval {
		b.recordRefusal(trail, o.plan, err)
	}
	return o, err
}

func (b *Broker) input(catalog *secrets.Catalog, r Request, caller Caller) plan.Input {
	return plan.Input{
		Catalog: catalog, Text: r.text(), Caller: caller, OwnEnv: b.Environ, Home: b.Home, HasNamespaces: b.levels.hasNamespaces,
		SavedChoice: b.seen(catalog).State, PassEnv: b.gate.Grants.PassEnv,
	}
}

// A job is a planned request that the policy does not refuse.
type job struct {
	*Broker
	plan     *plan.Plan
	trail    *audit.Trail
	decision *rules.CommandDecision
	// level is its confinement level. A pass may confine it further.
	level confine.Level
	// review reviews the request on its first call. A command that has a grant never needs that.
	review func() *prompt.Review
}

// decide finds the plan's confinement level, applies the policy, and marks the plan's production secrets.
func (b *Broker) decide(ctx context.Context, p *plan.Plan, trail *audit.Trail) (*job, error) {
	level, err := b.levels.forPlan(ctx, p)
	if level == "" && p.Confinement != plan.NotConfined {
		trail.Request.Detail = strings.TrimPrefix(trail.Request.Detail+"; unconfined", "; ")
	}
	if err != nil {
		return nil, err
	}
	decision, err := b.gate.Policies.ForCommand(ctx, p)
	if err != nil {
		return nil, err
	}
	facts := prompt.Facts{Plan: p, Seen: b.seen(p.Catalog), Asker: trail.Request.Asker, Level: level}
	j := &job{Broker: b, plan: p, trail: trail, decision: decision, level: level, review: sync.OnceValue(facts.Review)}
	return j, b.markPlanned(ctx, p.Catalog, p)
}

// Scope returns a scope that no grant or pass can cover.
func (j *job) Scope() gate.Scope {
	p := j.plan
	with := fmt.Sprint(p.Raw, p.Confinement)
	for _, binding := range p.Bindings {
		with += fmt.Sprintf(" %s=%s@%s %t", binding.Var, binding.Entry.ID(), binding.Entry.Version(), binding.FileOnly)
	}
	for _, file := range p.Served { // a file's text decides where a value goes
		with += fmt.Sprintf(" %q %x %q", file.Path, sha256.Sum256(file.Raw), file.Lines)
	}
	key := grant.Key{Subject: grant.Subject{Text: p.Text, Dir: p.Dir, With: with}, Pin: p.Pinned.Hash}
	use := p.Use(p.Entries)
	use.IsApproved = j.seen(p.Catalog).HasApproved
	return gate.Scope{
		Use: use, Grant: grant.Scope{Key: key, Names: grant.NamesOf(p.Entries...)},
		Route: j.decision.Route, Caller: p.Caller, Trail: j.trail,
	}
}

func (j *job) Recheck(ctx context.Context) error { return j.plan.Pinned.Recheck(ctx, j.gate.Store) }

// A singleAction always shows a prompt, and an Allow covers one run.
type singleAction struct {
	*job
	request approval.Request
}

func (a singleAction) Prompt(context.Context) (approval.Prompt, *pass.Pass, error) {
	return approval.Prompt{Request: a.request}, nil, nil
}

// start starts the process, and lists it as running until it ends. It closes d after the process ends, or on an error.
func (r *release) start(ctx context.Context, launcher run.Launcher, d *delivery, mask *redact.Set) (wait func() run.Exit, err error) {
	p, process, began := r.plan, d.process, time.Now()
	if err := ctx.Err(); err != nil {
		d.Close(false)
		return nil, err
	}
	if d.Watch != nil {
		d.Watch([]byte(p.Text))
		mask = mask.Watched(d.Watch)
	}
	endWatch, err := r.watch(ctx, process.Spec)
	if err != nil {
		d.Close(false)
		return nil, err
	}
	mask, endServed := watchServed(p, mask)
	ctx, running := r.track(ctx)
	process.Revocation = run.Revocation{RequestID: r.trail.ID(), Done: running.Stopped()}
	var printed moved.Excerpt
	exited, err := launcher.Start(ctx, process, mask.Watched(printed.Add))
	if err != nil {
		endWatch(&run.Exit{})
		endServed()
		running.End()
		d.Close(false)
		return nil, err
	}
	for _, entry := range p.Entries {
		r.gate.Store.MarkUsed(entry.ID())
	}
	return func() run.Exit {
		exit := exited()
		endWatch(&exit)
		endServed()
		running.End()
		exit.Confinement, exit.UnderPass = r.confinement.level, r.confinement.passRoot != ""
		hasFailed := exit.Status != 0 && !exit.Stopped
		exit.Notes = slices.Concat(exit.Notes, unservedNotes(p, hasFailed), d.Close(hasFailed))
		if hasFailed && exit.Signal() == 0 {
			exit.Notes = append(exit.Notes, movedHint(p, &printed)...)
		}
		if p.Shipping != nil {
			p.Shipping.CheckBundles(&exit, d.Placeholders, began)
		}
		if exit.Revoked && p.Server == "" {
			exit.Notes = append(exit.Notes, "the user stopped the command with `keygrant revoke --stop`")
		}
		return exit
	}, nil
}

// track lists the job as running until End is called. The context ends if a revocation stops the command.
func (j *job) track(ctx context.Context) (context.Context, *grant.RunningCommand) {
	p := j.plan
	listing := control.Running{
		ID: j.trail.ID(), Process: os.Getpid(), Command: j.trail.Summary(), Server: p.Server, Dir: p.Dir, Since: time.Now(),
		Shell: p.Interactive != nil,
	}
	var names [][]string
	for _, entry := range p.Entries {
		listing.Secrets = append(listing.Secrets, control.Held{Name: entry.Name, Label: entry.Label(), Placeholder: p.IsBound(entry)})
		names = append(names, grant.NamesOf(entry))
	}
	return j.gate.Grants.Track(ctx, listing, names)
}

func (b *Broker) seen(catalog *secrets.Catalog) prompt.Seen {
	return prompt.Seen{Home: b.Home, Catalog: catalog, Keeper: b.gate.Keeper}
}
