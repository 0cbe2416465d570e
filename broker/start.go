package broker

import (
	"context"
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/plan"
	"keygrant/broker/internal/watch"
	"keygrant/internal/deliver"
	"keygrant/internal/redact"
	"keygrant/internal/run"
)

// start is the only place where a value leaves the broker for a command.
func (c *command) start(ctx context.Context, approved *gate.Approval) (wait func() run.Exit, err error) {
	b, p := c.broker, c.plan
	values, err := b.gate.Keeper.Open(approved)
	if err != nil {
		return nil, err
	}
	var given []deliver.Secret
	var released []redact.Secret
	var held redact.Held
	for _, binding := range p.Bindings {
		e := binding.Entry
		s := deliver.Secret{Var: binding.Var, Name: e.Name, Value: values[e.ID()], File: e.File}
		if p.IsBound(e) {
			s.Bound = new(plan.Restrictions(e))
			s.Bound.AllowRaw = e.AllowRaw
			s.Bound.Named = slices.Contains(p.Request.Names, s.Var) || strings.Contains(p.Text, s.Var)
		}
		given = append(given, s)
		masked := redact.Secret{Name: e.Name, Value: s.Value, Variables: []string{s.Var}}
		released = append(released, masked)
		if s.Bound == nil || p.Request.Remote != nil {
			held = append(held, masked)
		}
	}
	redact.Remember(released)
	proxy := c.watched().Proxy()
	if proxy.Neighbours, err = c.neighbours(ctx); err != nil {
		return nil, err
	}

	var delivery *deliver.Delivery
	if p.Request.Remote != nil {
		delivery, err = deliver.ToOrigin(p.Request.Remote, given, proxy)
	} else {
		delivery, err = deliver.Prepare(given, proxy, c.watched().Database())
	}
	if err != nil {
		return nil, err
	}
	began := time.Now()
	exited, err := c.launch(ctx, delivery, c.maskOf(held, delivery.StandIns, proxy.Neighbours))
	if err != nil {
		delivery.Close(false)
		return nil, err
	}
	for _, entry := range p.Entries {
		b.gate.Store.MarkUsed(entry.ID())
	}
	return func() run.Exit {
		exit := exited()
		exit.Notes = append(exit.Notes, delivery.Close(exit.Status != 0 && !exit.Stopped)...)
		if p.Shipping != nil {
			p.Shipping.CheckBundles(&exit, delivery.StandIns, began)
		}
		return exit
	}, nil
}

// launch starts the process, which is listed as holding its secrets until it ends.
func (c *command) launch(ctx context.Context, delivery *deliver.Delivery, mask *redact.Set) (wait func() run.Exit, err error) {
	b, r := c.broker, c.plan.Request
	process := c.plan.Command
	process.Env = slices.Concat(process.Env, delivery.Env)
	if r.Confinement != "" {
		process.Confine = c.broker.confinementOf(c.plan.Request, delivery.Dir()).Apply
	}
	if r.NoRedact {
		mask = nil
	}
	if delivery.Watch != nil {
		delivery.Watch([]byte(c.plan.Text))
		mask = mask.Watched(delivery.Watch)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.Wrap != "" {
		if _, err := b.gate.Grants.RevokedAll(); err != nil {
			return nil, err
		}
	}
	held, holder := c.watched().Hold(ctx)
	process.Recall = run.Recall{Request: c.trail.ID(), Now: holder.Recalled()}
	if delivery.Remote != nil {
		process.Remote = c.watched().UntilRevoked(held, delivery.Remote)
		for _, entry := range c.plan.Entries {
			process.Sends = append(process.Sends, c.plan.Place.Address(entry))
		}
	}
	exited, err := r.Launcher.Start(held, process, mask)
	if err != nil {
		holder.End()
		return nil, err
	}
	return func() run.Exit {
		defer holder.End()
		exit := exited()
		if exit.Recalled && r.Wrap == "" {
			exit.Notes = append(exit.Notes, "the user stopped the command with `keygrant revoke --stop`")
		}
		return exit
	}, nil
}

func (c *command) watched() watch.Command {
	return watch.Command{Home: c.broker.Home, Plan: c.plan, Trail: c.trail, Grants: c.broker.gate.Grants}
}
