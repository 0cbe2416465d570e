package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/plan"
	"keygrant/broker/internal/prompt"
	"keygrant/broker/internal/rules"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/run"
	"keygrant/secrets"
)

// A command is the Action of running one.
type command struct {
	broker *Broker
	plan   *plan.Plan
	ruling *rules.Ruling
	trail  *audit.Trail
	// review is made when it is first needed, which a granted command never is.
	review func() *prompt.Review
	// approves is what an Allow makes familiar.
	approves map[string]string
	// warnedOf are the secrets that were allowed despite a warning of a guess.
	warnedOf []secrets.Entry
}

func (c *command) Scope() gate.Scope {
	p, r := c.plan, c.plan.Request
	with := fmt.Sprint(p.Raw, r.Confined)
	for _, binding := range p.Bindings {
		with += " " + binding.Var + "=" + binding.Entry.ID() + "@" + binding.Entry.Version()
	}
	return gate.Scope{
		Use: keeper.Use{Catalog: p.Catalog, Entries: p.Entries, Managers: p.Managers, Env: r.OwnEnv},
		Grant: grant.Scope{
			Key:   grant.Key{Subject: grant.Subject{Text: p.Text, Dir: p.Dir, With: with}, Pin: p.Pinned.Hash},
			Names: grant.NamesOf(p.Entries...), Repeatable: c.broker.Server && r.Wrap == "" && p.NoGrantReason == "", Command: c.forPass(),
		},
		Route: c.ruling.Route, Caller: r.Caller, Trail: c.trail,
	}
}

func (c *command) seen() prompt.Seen {
	return prompt.Seen{Home: c.broker.Home, Catalog: c.plan.Catalog, Keeper: c.broker.gate.Keeper}
}

func (c *command) Prompt(ctx context.Context) (p approval.Prompt, _ *pass.Pass, _ error) {
	asker := c.trail.Request.Asker
	p.Request = c.review().Request(asker)
	offer, whyNot := c.offerPass(ctx)
	if errors.Is(whyNot, secrets.ErrChanged) {
		return p, nil, whyNot
	}
	if offer != nil {
		p.Pass = prompt.Pass(offer, asker)
	} else if c.broker.Server && c.plan.Request.Wrap == "" {
		p.AddDetail("No pass is offered", whyNot.Error())
	}
	return p, offer, nil
}

func (c *command) Recheck(ctx context.Context) error {
	c.approves, c.warnedOf = c.review().Approves, c.review().Guessed // only now has a person seen it
	return c.plan.Pinned.Recheck(ctx, c.broker.gate.Store)
}

// Check returns the error that Run would return before asking anybody.
func (b *Broker) Check(r Request) error {
	r, err := b.fill(context.Background(), r)
	if err != nil {
		return err
	}
	c, err := b.gate.Store.Catalog()
	if err == nil {
		_, err = plan.New(context.Background(), c, r)
	}
	return err
}

// Run runs a command once it is approved, and returns how it ended.
func (b *Broker) Run(ctx context.Context, r Request) (run.Exit, error) {
	ctx = WithPerson(ctx, r.Caller.Tell)
	c := &command{broker: b, trail: b.gate.Begin(r.Text(), r.Caller)}
	var wait func() run.Exit
	err := b.gate.Store.Settled(func(catalog *secrets.Catalog) error {
		if err := c.prepare(ctx, catalog, r); err != nil {
			return err
		}
		if err := c.markPlanned(ctx, catalog); err != nil {
			return err
		}
		approved, err := b.gate.Authorize(ctx, c)
		if err != nil {
			return err
		}
		if err := c.markApproved(ctx); err != nil {
			approved.Done(err)
			return err
		}
		if root := approved.PassRoot(); root != "" {
			c.plan.Request.PassRoot, c.plan.Request.Confinement = root, *b.passConfinement.Load()
		}
		for _, entry := range c.warnedOf { // before the command can earn another note
			guessed.Forget(b.Home, entry.ID())
		}
		wait, err = c.start(ctx, approved)
		c.seen().Remember(c.approves)
		approved.Done(err)
		return err
	})
	// Never for an agent, who would get a shell outside its sandbox, unasked. A machine with no store is a CI job's.
	if !b.Server && r.Args != nil && (errors.Is(err, ErrNothingToRelease) || errors.Is(err, ErrNoSecrets) && !c.plan.Catalog.Exists() && plan.Variables(r.Env)["CI"] != "") {
		r.Caller.Tell("no stored secret is needed, so it runs without a prompt")
		return b.runWithout(ctx, c.plan.Request, c.plan.Command.Env, nil)
	}
	if err != nil {
		c.watched().Refused(b.gate.Keeper, err)
		return run.Exit{}, err
	}
	r.Caller.Tell(Running)
	exit := wait()
	exit.Confinement, exit.UnderPass = c.plan.Request.Confinement, c.plan.Request.PassRoot != ""
	c.watched().Ended(exit)
	return exit, nil
}

func (c *command) prepare(ctx context.Context, catalog *secrets.Catalog, r Request) (err error) {
	r, fillErr := c.broker.fill(ctx, r)
	c.plan, err = plan.New(ctx, catalog, r)
	c.watched().Describe()
	if err := cmp.Or(fillErr, err); err != nil {
		return err
	}
	if r.OnRead != nil {
		// It is kept for as long as the result is, so it holds no more than the check needs.
		pinned, store := c.plan.Pinned, c.broker.gate.Store
		r.OnRead(Reading{Complete: c.plan.NoGrantReason == "", Unchanged: func(ctx context.Context) bool { return pinned.Recheck(ctx, store) == nil }})
	}
	c.review = sync.OnceValue(func() *prompt.Review { return prompt.NewReview(c.plan, c.seen()) })
	c.ruling, err = c.broker.gate.Policies.ForCommand(ctx, c.plan)
	if err == nil && c.ruling.AlwaysAsks != "" {
		c.plan.NoGrantReason = "the policy has " + c.ruling.AlwaysAsks + " ask every time"
	}
	return err
}

// BeforeRun offers to attach stored secrets to a command's directory, if the command would go without.
func (b *Broker) BeforeRun(ctx context.Context, r Request) error {
	c, err := b.gate.Store.Catalog()
	if err != nil {
		return nil //nolint:nilerr // the run reports it, and logs it
	}
	place := plan.At(c, cmp.Or(r.Dir, "."))
	if place.AttachHint() == "" || !lacksSecrets(b.Check(r)) {
		return nil
	}
	return b.Admin.Attach(ctx, place, r.Caller)
}

func lacksSecrets(err error) bool {
	_, isMissing := errors.AsType[*MissingError](err)
	return isMissing || errors.Is(err, ErrNoSecrets) || errors.Is(err, ErrNothingToRelease)
}
