package broker

import (
	"context"
	"errors"
	"slices"

	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/deliver"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/policy"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// CheckServer returns a wrapped server's request with its directory resolved, and
// the names that revoke the secrets that it would get. It asks nobody, and does not touch the keychain.
func (b *Broker) CheckServer(r Request) (checked Request, secrets []string, err error) {
	c, err := b.gate.Store.Catalog()
	if err != nil {
		return r, nil, err
	}
	if r.Dir, err = disk.RealDir(r.Dir); err != nil {
		return r, nil, err
	}
	if r, err = b.fill(context.Background(), r); err != nil {
		return r, nil, err
	}
	p, err := plan.New(context.Background(), c, r)
	if errors.Is(err, ErrNoSecrets) || errors.Is(err, ErrNothingToRelease) {
		return r, nil, nil
	}
	return r, slices.Compact(grant.NamesOf(p.Entries...)), err
}

// RunServer is Run for a wrapped server. One that gets no secret needs no approval.
func (b *Broker) RunServer(ctx context.Context, r Request) (run.Exit, error) {
	checked, secrets, err := b.CheckServer(r)
	if err != nil || len(secrets) > 0 {
		return b.Run(ctx, r)
	}
	if r.Remote != nil {
		return b.connectWithout(ctx, checked)
	}
	return b.runWithout(ctx, checked, r.Env, b.maskWithout())
}

// RunInside is Run for a process that is kept from the home. It can run only what needs nothing released.
func (b *Broker) RunInside(ctx context.Context, r Request) (run.Exit, error) {
	p, err := plan.New(ctx, &secrets.Catalog{}, r)
	if !errors.Is(err, ErrNothingToRelease) {
		return run.Exit{}, confine.ErrInside
	}
	return b.runWithout(ctx, p.Request, p.Command.Env, nil)
}

// runWithout runs a program that gets no secret, and so needs no approval.
func (b *Broker) runWithout(ctx context.Context, r Request, env []string, mask *redact.Set) (run.Exit, error) {
	path, err := run.Find(r.Args[0], r.Dir, plan.Variables(env)["PATH"])
	if err != nil {
		return run.Exit{}, err
	}
	process := run.Command{Path: path, Args: r.Args, Dir: r.Dir, Env: env}
	if r.Confinement != "" {
		process.Confine = b.confinementOf(r, "").Apply
	}
	wait, err := r.Launcher.Start(ctx, process, mask)
	if err != nil {
		return run.Exit{}, err
	}
	return wait(), nil
}

// NoticeRevocations ends the context of a wrapped server whose revocation has yet to
// be heard, as after a suspension. A front end calls it before it sends the server anything.
func (b *Broker) NoticeRevocations() { b.gate.Grants.Notice() }

// NoPassthrough has a wrapped server's calls go by the default tiers even with no config.
func (b *Broker) NoPassthrough() { b.gate.Policies.NoPassthrough.Store(true) }

// UnverifiedPolicy returns the policy for dir without the keychain, for a notice. Nothing is decided by it.
func (b *Broker) UnverifiedPolicy(dir string) (policy.Policy, error) {
	return b.gate.Policies.Unverified(dir)
}

// NoteInventory records how a server's tools have changed.
func (b *Broker) NoteInventory(server string, changes []string) {
	records := make([]audit.Record, len(changes))
	for i, change := range changes {
		records[i] = audit.Record{Event: audit.Inventory, Tool: server, Asker: b.gate.AskedBy(), Detail: audit.Clip(change, 300)}
	}
	_ = b.gate.Log.Append(records...) // if this fails, so does the record of every call
}

// connectWithout reaches a remote server that gets no secret, and so needs no approval.
func (b *Broker) connectWithout(ctx context.Context, r Request) (run.Exit, error) {
	delivery, err := deliver.ToOrigin(r.Remote, nil, httpproxy.Config{Env: plan.Variables(r.Env)})
	if err != nil {
		return run.Exit{}, err
	}
	defer delivery.Close(false)
	wait, err := r.Launcher.Start(ctx, run.Command{Remote: delivery.Remote}, b.maskWithout())
	if err != nil {
		return run.Exit{}, err
	}
	return wait(), nil
}
