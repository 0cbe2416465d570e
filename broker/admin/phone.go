package admin

import (
	"context"
	"errors"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// A Pairing is a phone that has introduced itself.
type Pairing = ask.Pairing

// PairPhone stores a pairing once a person at this machine has compared its fingerprint.
func (a *Admin) PairPhone(ctx context.Context, p Pairing) error {
	p.Paired = time.Now().UTC().Truncate(time.Second)
	return a.change(ctx, change{
		title: "keygrant phone pair", localOnly: true,
		describe: func(c *secrets.Catalog) (e effect, err error) {
			e.Question = "Let this phone approve requests? Allow only if it shows the same fingerprint."
			e.Subject, e.Facts = p.Fingerprint, []approval.Fact{{Label: "Phone", Text: p.Summary}}
			if p.Warning != "" {
				e.Warnings = []string{p.Warning}
			}
			if old := ask.PhoneSummary(c); old != "" {
				e.Facts = append(e.Facts, approval.Fact{Label: "Replaces", Text: old})
			}
			e.records = []audit.Record{{Event: audit.Trust, Detail: "paired " + p.Summary + ", fingerprint " + p.Fingerprint}}
			return e, nil
		},
		apply: func(d *secrets.Draft) error { return d.PutRecord(keeper.PhoneRecord, p, p.Private) },
	})
}

// UnpairPhone forgets the phone. An answer that it has yet to give no longer counts.
func (a *Admin) UnpairPhone(ctx context.Context) error {
	return a.change(ctx, change{
		title: "keygrant phone unpair", localOnly: true,
		describe: func(c *secrets.Catalog) (e effect, err error) {
			if ask.PhoneSummary(c) == "" {
				return e, ask.ErrNoPhone
			}
			e.Question, e.harmless = "Unpair the phone?", true
			e.records = []audit.Record{{Event: audit.Trust, Detail: "unpaired " + ask.PhoneSummary(c)}}
			return e, nil
		},
		apply: func(d *secrets.Draft) error {
			d.RemoveRecord(keeper.PhoneRecord)
			return nil
		},
	})
}

// CheckPhone tries the paired phone's service, unless that would take the passphrase. It sends nothing to the phone.
func (a *Admin) CheckPhone(ctx context.Context) (tried bool, err error) {
	channel, err := a.asker.Phone(ctx)
	if errors.Is(err, ask.ErrPhoneLocked) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, channel.Check(ctx)
}

// TestPhone sends the phone a request that releases nothing, and returns nil if it is allowed.
func (a *Admin) TestPhone(ctx context.Context, caller approval.Caller) error {
	c, err := a.store.Catalog()
	if err != nil {
		return err
	}
	phone, err := a.asker.Phone(ctx)
	if errors.Is(err, ask.ErrPhoneLocked) {
		r := a.request("keygrant phone test", keeper.Use{Catalog: c}, "Send a test request to the phone?")
		r.addAsker()
		if err := a.confirm(ctx, r); err != nil {
			return err
		}
		phone, err = a.asker.Phone(ctx)
	}
	if err != nil {
		return err
	}
	if phone.Topic() != "" {
		caller.Tell("the ntfy app must be subscribed to " + phone.Topic())
	}
	r := a.request("keygrant phone test", keeper.Use{Catalog: c}, "This is a test. Does your phone work with keygrant?")
	r.scope.Caller, r.scope.Route = caller, ask.Route{PhoneOnly: true}
	r.addAsker()
	r.prompt.AddFact("Allow covers", "nothing")
	return a.confirm(ctx, r)
}
