package broker

import (
	"context"
	"errors"
	"strings"
	"time"

	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/redact"
	"keygrant/internal/run"
)

// describe adds the directory and the secrets to a request's audit record. The plan may be incomplete.
func describe(trail *audit.Trail, p *plan.Plan) {
	request := &trail.Request
	request.Dir, request.Secrets, request.Detail = audit.Clip(p.Dir, 1000), nil, ""
	for _, entry := range p.Entries {
		request.Secrets = append(request.Secrets, entry.Label())
	}
	if p.Raw != nil {
		request.Detail = "raw: " + strings.Join(p.Raw, ",")
	}
}

func recordExit(trail *audit.Trail, exit run.Exit) {
	ended := audit.Record{Event: audit.Exit, Status: &exit.Status}
	switch {
	case exit.TimedOut:
		ended.Detail = "timed out"
	case exit.Revoked:
		ended.Detail = "stopped by revoke"
	case exit.Stopped:
		ended.Detail = "stopped"
	}
	_ = trail.Add(ended) // the command has run, so its result matters more than this error
}

// recordRefusal logs why a request did not run. It first removes the request's own values, in case they were typed into it.
func (b *Broker) recordRefusal(trail *audit.Trail, p *plan.Plan, err error) {
	if p.Catalog != nil && !trail.Logged() {
		// This context never asks the person to unlock a keychain.
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		own, _ := b.gate.Keeper.Fingerprints(ctx, p.Catalog, p.RequestedSecrets())
		r := &trail.Request
		r.Command, r.Reason = redact.Scrub(r.Command, own), redact.Scrub(r.Reason, own)
		if why := redact.Scrub(err.Error(), own); why != err.Error() {
			err = errors.New(why)
		}
	}
	trail.Fail(err)
}
