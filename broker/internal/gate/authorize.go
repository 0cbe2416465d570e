package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/sys/desktop"
)

// An Action is something that needs an approval.
type Action interface {
	Scope() Scope
	// Prompt returns the prompt, and the pass that it offers, if any. It is called only if a person will be asked.
	Prompt(context.Context) (approval.Prompt, *pass.Pass, error)
	// Recheck is called after an Allow. It returns an error if what the prompt showed has changed.
	Recheck(context.Context) error
}

// A Scope says what an Action needs, and who may allow it.
type Scope = ask.Scope

// An Approval lets one Action go ahead. Its holder must call Done.
type Approval = keeper.Approval

// Authorize is the only function that makes an Approval. It does so when a person allows the action, or for one of the
// reasons in [grant.Table.Skip]. In both cases the audit log is written first.
func (g *Gate) Authorize(ctx context.Context, action Action) (*Approval, error) {
	scope := action.Scope()
	if approved, err := g.skip(ctx, scope, func(error) {}); approved != nil || err != nil {
		return approved, err
	}

	// Fetch before asking, so that nobody approves a request that a locked keychain would then fail.
	sealed, err := g.Keeper.Fetch(ctx, scope.Use)
	if err != nil {
		return nil, err
	}
	_ = g.Keeper.UpdateFingerprints(ctx) // the keychain may have been locked until now
	g.Keeper.Scrub(sealed, &scope.Trail.Request)
	q := &ask.Question{Scope: scope}
	if q.Prompt, q.Pass, err = action.Prompt(ctx); err != nil {
		return nil, err
	}
	if g.PromptWarnings != nil {
		q.Prompt.Warnings = append(g.PromptWarnings(), q.Prompt.Warnings...)
	}
	if exposure := desktop.Exposure(); exposure != "" && !slices.Contains(q.Prompt.Warnings, exposure) {
		q.Prompt.Warnings = append(slices.Clip(q.Prompt.Warnings), exposure)
	}
	g.Peers.Listen()
	answer, err := g.Asker.Ask(ctx, q)
	if errors.Is(err, ask.ErrCovered) {
		approved, err := g.skip(ctx, scope, q.Prompt.Tracker.Finish)
		if approved == nil {
			err = cmp.Or(err, ask.ErrCovered)
			q.Prompt.Tracker.Finish(err)
		}
		return approved, err
	}
	if err != nil || !answer.Verdict.Allows() {
		return nil, cmp.Or(err, answer.Verdict.Err())
	}
	return g.approve(ctx, action, q, answer, sealed)
}

// approve turns a person's Allow into an Approval, and a grant or a pass. It fails if what the prompt showed has changed.
func (g *Gate) approve(ctx context.Context, action Action, q *ask.Question, answer ask.Answer, sealed *keeper.Sealed) (*Approval, error) {
	var err error
	scope, use := q.Scope, q.Use
	if answer.Verdict.Pass {
		use = q.Pass.Use
		sealed, err = g.Keeper.Fetch(ctx, use)
	}
	// A password manager can take minutes. Revocations must not wait that long, so check for one afterwards.
	revoked := g.Grants.Watch(scope.Grant)
	if err == nil {
		err = g.issuer.Complete(ctx, sealed, answer.Values)
	}
	if err == nil {
		g.Keeper.FingerprintFetched(ctx, sealed)
	}
	resume := g.Grants.DelayRevocation(scope.Grant)
	done := func(err error) {
		defer resume()
		q.Prompt.Tracker.Finish(err)
		if err != nil {
			scope.Trail.Fail(err)
			g.Grants.Forget(scope.Grant.Key)
		}
	}
	if err == nil && sealed.Fetches() && revoked() {
		err = grant.ErrRevoked
	} else if err == nil {
		err = action.Recheck(ctx)
	}
	if err == nil && answer.Verdict.Pass {
		sealed, err = g.Grants.GivePass(q.Pass, scope.Grant, scope.Trail, sealed)
		q.Prompt.Tracker.PassGiven = err == nil
	} else if err == nil {
		g.Grants.AddGrant(scope.Grant, scope.Trail, sealed)
	}
	if err != nil {
		done(err)
		return nil, err
	}
	approved := g.issuer.Approve(use.Capability, sealed, done)
	approved.Channel = answer.Verdict.By
	return approved, nil
}

// skip returns an Approval if the request needs no prompt, and otherwise nil.
func (g *Gate) skip(ctx context.Context, scope Scope, done func(error)) (*Approval, error) {
	resume := g.Grants.DelayRevocation(scope.Grant)
	sealed, skipped, err := g.Grants.Skip(ctx, scope.Grant, scope.Trail)
	if err == nil && sealed.HasCommands() {
		// A secret's command can take minutes. Revocations must not wait that long, so check for one afterwards.
		revoked := g.Grants.Watch(scope.Grant)
		resume()
		if sealed, err = g.issuer.Refresh(ctx, sealed); err == nil {
			g.Keeper.FingerprintFetched(ctx, sealed)
		}
		resume = g.Grants.DelayRevocation(scope.Grant)
		if err == nil && revoked() {
			err = grant.ErrRevoked
		}
		if err != nil {
			scope.Trail.Fail(err)
		}
	}
	if !skipped || err != nil {
		resume()
		return nil, err
	}
	return g.issuer.Approve(scope.Use.Capability, sealed, func(err error) {
		defer resume()
		done(err)
	}), nil
}
