package admin

import (
	"context"
	"errors"
	"reflect"

	"keygrant/broker"
	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/marks"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// A change is one write to the store.
type change struct {
	// title is the change as a command, for the log and for `status`.
	title  string
	caller approval.Caller
	// describe says what the change would do to c. It is called again under the
	// store's lock, and the person is asked again if it then says something else.
	describe func(c *secrets.Catalog) (effect, error)
	input    *approval.Input
	// localOnly is set if the change must be approved at this machine.
	localOnly bool
	// apply, if set, does all but store secrets, which the effect lists.
	apply func(d *secrets.Draft) error
	// records, if set, gives those that can be known only with the key at hand, in place of the effect's.
	records func(effect) []audit.Record
}

// An effect is what a change does, as a person is told.
type effect struct {
	approval.Request
	// harmless is set if it neither loses, exposes nor loosens anything.
	harmless bool
	// distrust is set if the store was edited, and its trust records are to be dropped.
	distrust bool
	// puts are the secrets that it stores, and isBulk is set if a warning must say which it is about.
	puts   []Secret
	isBulk bool
	// accepted are the warnings about those that an earlier prompt has shown.
	accepted []string
	// marks are the IDs of stored secrets that get the production mark.
	marks []string
	// opens are the secrets that are stored again with the value that they have.
	opens   []secrets.Entry
	records []audit.Record
	revokes control.Revocation
}

// isAsShown reports whether a person would be told the same of both. A value may have been typed in between.
func (e effect) isAsShown(shown effect) bool {
	e.puts, shown.puts = nil, nil
	return reflect.DeepEqual(e, shown)
}

// change makes a change, after an approval unless it is harmless and the key is at hand.
func (a *Admin) change(ctx context.Context, ch change) error {
	var shown effect
	var revokes control.Revocation
	var r *request
	var approved *broker.Approval
	err := a.store.Settled(func(c *secrets.Catalog) error {
		now, err := a.effectOn(ctx, c, ch)
		if err != nil {
			return err
		}
		if approved == nil || !a.keeper.HasKey(c) || !now.isAsShown(shown) {
			approved.Done(secrets.ErrChanged) // an earlier Allow was for something else
			shown, r = now, a.requestFor(ch, now, c)
			if approved, err = a.broker.Authorize(ctx, r); err != nil {
				return err
			}
		}
		revokes, err = a.commit(ctx, approved, ch, shown, r.scope.Trail)
		return err
	})
	approved.Done(err)
	for _, s := range shown.puts {
		if err == nil && !s.Keep {
			guessed.Forget(a.broker.Home, s.id())
		}
	}
	if err == nil && (revokes.All || len(revokes.Secrets) > 0) {
		_, err = a.peers.Revoke(ctx, revokes)
	}
	return err
}

func (a *Admin) requestFor(ch change, e effect, c *secrets.Catalog) *request {
	r := &request{prompt: approval.Prompt{Request: e.Request, Input: ch.input, Unguarded: c.IsEmpty()}}
	r.scope = broker.Scope{
		Trail: a.broker.Begin(ch.title, ch.caller), Caller: ch.caller, Route: ask.Route{LocalOnly: ch.localOnly},
		Use:   keeper.Use{Power: keeper.ChangeStore, Catalog: c, Entries: e.opens},
		Grant: grant.Scope{Key: grant.Key{Subject: grant.Subject{Text: ch.title}}, Harmless: e.harmless && ch.input == nil && a.keeper.HasKey(c)},
	}
	r.addAsker()
	r.prompt.AddClaims(ch.caller)
	return r
}

// effectOn is ch.describe with the warnings for what it stores. It allows for a store that was edited: the change would
// put keygrant's signature on those edits.
func (a *Admin) effectOn(ctx context.Context, c *secrets.Catalog, ch change) (effect, error) {
	e, err := ch.describe(c)
	if err == nil {
		err = a.judgePuts(c, &e)
	}
	if err == nil {
		err = a.store.Verify(ctx, c)
	}
	if errors.Is(err, secrets.ErrTampered) {
		e.harmless, e.distrust = false, true
		e.Warnings = append(e.Warnings, approval.Sentence(err)+" Allow keeps its secrets, and forgets any paired phone, trusted policy and standing grant.")
		return e, nil
	}
	return e, err
}

// commit returns what the change revokes.
func (a *Admin) commit(
	ctx context.Context, approved *broker.Approval, ch change, expected effect, trail *audit.Trail,
) (revokes control.Revocation, err error) {
	var opened keeper.Values
	if expected.opens != nil {
		if opened, err = a.keeper.Open(approved); err != nil {
			return revokes, err
		}
	}
	logged := false
	err = a.keeper.Change(ctx, approved, func(d *secrets.Draft) error {
		now, err := a.effectOn(ctx, d.Before(), ch)
		if err != nil {
			return err
		}
		if !now.isAsShown(expected) {
			return secrets.ErrChanged
		}
		if now.distrust {
			for _, name := range d.Before().RecordNames("") {
				d.RemoveRecord(name)
			}
		}
		if ch.apply != nil {
			if err := ch.apply(d); err != nil {
				return err
			}
		}
		gained, err := applyPuts(ctx, d, now, opened)
		if err != nil {
			return err
		}
		if ch.records != nil {
			now.records = ch.records(now)
		}
		revokes, now.records = now.revokes, append(now.records, marks.Records(gained)...)
		revokes.Secrets = append(revokes.Secrets, marks.Revoked(d.Before(), gained)...)
		for i := range now.records {
			now.records[i].Asker = a.broker.AskedBy()
			if trail.Logged() {
				now.records[i].Request = trail.ID()
			}
		}
		err = a.log.Append(now.records...)
		logged = err == nil
		return err
	})
	if err != nil && logged && !trail.Logged() {
		_ = a.log.Append(audit.Record{Event: audit.Verdict, Verdict: audit.Failed, Command: ch.title, Detail: err.Error()})
	}
	return revokes, err
}
