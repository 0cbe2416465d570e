package admin

import (
	"context"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/keeper"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// PairPhone is the Change that stores a pairing, once a person at this machine has compared its fingerprint.
type PairPhone ask.Pairing

func (p PairPhone) prepare(context.Context, *Admin, *Result) (change, error) {
	p.Paired = currentSecond()
	return change{title: "keygrant phone pair", localOnly: true, plan: p.plan}, nil
}

func (p PairPhone) plan(c *secrets.Catalog) (e edit, err error) {
	e.Question, e.Subject = "Let this phone approve requests? Allow only if it shows the same fingerprint.", p.Fingerprint
	if p.Warning != "" {
		e.Warnings = []string{p.Warning}
	}
	e.AddFact("Phone", p.Summary)
	e.AddFact("Replaces", ask.PhoneSummary(c))
	e.records = map[string]*record{keeper.PhoneRecord: {ask.Pairing(p), p.Private}}
	e.addLog(audit.Trust, "paired "+p.Summary+", fingerprint "+p.Fingerprint)
	return e, nil
}

// UnpairPhone is the Change that forgets the phone. Any later answer from that phone is ignored.
type UnpairPhone struct{}

func (u UnpairPhone) prepare(context.Context, *Admin, *Result) (change, error) {
	return change{title: "keygrant phone unpair", localOnly: true, plan: u.plan}, nil
}

func (UnpairPhone) plan(c *secrets.Catalog) (e edit, err error) {
	if ask.PhoneSummary(c) == "" {
		return e, ask.ErrNoPhone
	}
	e.Question, e.records = "Unpair the phone?", map[string]*record{keeper.PhoneRecord: nil}
	e.addLog(audit.Trust, "unpaired "+ask.PhoneSummary(c))
	return e, nil
}
