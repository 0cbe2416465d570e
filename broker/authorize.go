package broker

import (
	"cmp"
	"context"
	"errors"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
)

// An Action is something that takes an approval.
type Action interface {
	Scope() Scope
	// Prompt is called only if a person is to be asked. It also returns the pass that the prompt offers, if any.
	Prompt(context.Context) (approval.Prompt, *pass.Pass, error)
	// Recheck is called after an Allow. It returns an error if the prompt no longer tells the truth.
	Recheck(context.Context) error
}

// A Scope says what an Action needs, and who may allow it.
type Scope struct {
	// Use is what its Approval opens.
	Use keeper.Use
	// Grant is what may stand in for a prompt.
	Grant  grant.Scope
	Route  ask.Route
	Caller Caller
	Trail  *audit.Trail
}

// An Approval lets one Action go ahead. Its holder must call Done.
type Approval = keeper.Approval

// Authorize makes every Approval. An action gets one on a person's Allow, or for a
// reason that [grant.Table.Skip] lists. Nothing comes of one until the audit log says so.
func (b *Broker) Authorize(ctx context.Context, action Action) (*Approval, error) {
	scope := action.Scope()
	if approved, err := b.skip(ctx, scope, func(error) {}); approved != nil || err != nil {
		return approved, err
	}

	// Fetching first means that nobody approves what a locked keychain would then refuse.
	sealed, err := b.keeper.Fetch(ctx, scope.Use)
	if err != nil {
		return nil, err
	}
	b.keeper.Scrub(sealed, &scope.Trail.Request.Command, &scope.Trail.Request.Reason)
	q := &ask.Question{Caller: scope.Caller, Trail: scope.Trail, Subject: scope.Grant.Key.Subject, Use: scope.Use, Route: scope.Route}
	q.Covered = func() bool { return b.grants.CheckPasses(scope.Grant.Command) == nil }
	if q.Prompt, q.Pass, err = action.Prompt(ctx); err != nil {
		return nil, err
	}
	b.peers.Listen()
	answer, err := b.asker.Ask(ctx, q)
	if errors.Is(err, ask.ErrCovered) {
		approved, err := b.skip(ctx, scope, q.Prompt.Conclusion.Reach)
		if approved == nil {
			err = cmp.Or(err, ask.ErrCovered)
			q.Prompt.Conclusion.Reach(err)
		}
		return approved, err
	}
	if err != nil || !answer.Verdict.Allows() {
		return nil, cmp.Or(err, answer.Verdict.Err())
	}

	use := scope.Use
	if answer.Verdict.Pass {
		use = q.Pass.Use
		sealed, err = b.keeper.Fetch(ctx, use)
	}
	// A password manager can take minutes, which is too long to hold a revocation up.
	revoked := b.grants.Watch(scope.Grant)
	if err == nil {
		err = b.issuer.Complete(ctx, sealed, answer.Values)
	}
	resume := b.grants.HoldRevocation(scope.Grant)
	done := func(err error) {
		defer resume()
		q.Prompt.Conclusion.Reach(err)
		if err != nil {
			scope.Trail.Fail(err)
			b.grants.Forget(scope.Grant.Key)
		}
	}
	if err == nil && sealed.Fetches() && revoked() {
		err = ErrRevoked
	} else if err == nil {
		err = action.Recheck(ctx)
	}
	if err == nil && answer.Verdict.Pass {
		sealed, err = b.grants.GivePass(q.Pass, scope.Grant, scope.Trail, sealed)
		q.Prompt.Conclusion.PassGiven = err == nil
	} else if err == nil {
		b.grants.Allowed(scope.Grant, scope.Trail, sealed)
	}
	if err != nil {
		done(err)
		return nil, err
	}
	approved := b.issuer.Approve(use.Power, sealed, done)
	approved.Channel = answer.Verdict.By
	return approved, nil
}

// skip returns an Approval if the request needs no prompt, and otherwise nil.
func (b *Broker) skip(ctx context.Context, scope Scope, done func(error)) (*Approval, error) {
	resume := b.grants.HoldRevocation(scope.Grant)
	sealed, skipped, err := b.grants.Skip(ctx, scope.Grant, scope.Trail)
	if !skipped || err != nil {
		resume()
		return nil, err
	}
	return b.issuer.Approve(scope.Use.Power, sealed, func(err error) {
		defer resume()
		done(err)
	}), nil
}
