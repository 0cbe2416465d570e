package broker

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/internal/deliver"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/redact"
	"keygrant/internal/run"
)

// A RemoteRequest asks to connect to an MCP server over HTTP.
type RemoteRequest plan.Remote

func (r RemoteRequest) describe() Server {
	return Server{Name: r.Name, Identity: r.Target.Lines(), Host: r.Target.Host}
}

func (r RemoteRequest) text() string { return strings.Join(r.Target.Lines(), "\n") }

func (r RemoteRequest) plan(_ context.Context, in plan.Input) (*plan.Plan, error) {
	return plan.ForRemote(in, plan.Remote(r))
}

func (RemoteRequest) action(j *job) (gate.Action, error) {
	return singleAction{j, j.review().ForServer()}, nil
}

// deliver puts the values into an HTTP transport. The front end gets only that transport.
func (r RemoteRequest) deliver(ctx context.Context, released *release) (*delivery, error) {
	if err := released.checkServerFiles(); err != nil {
		return nil, err
	}
	p, grants := released.plan, released.gate.Grants
	d, err := deliver.ToOrigin(r.Target, released.given, released.proxy)
	if err != nil {
		return nil, err
	}
	lease := grants.Lease(ctx, append(grant.NamesOf(p.Entries...), r.Name))
	process := run.Command{Remote: untilRevoked{grants: grants, lease: lease, next: d.Remote}}
	for _, entry := range p.Entries {
		process.Sends = append(process.Sends, p.Place.Address(entry))
	}
	return &delivery{Delivery: d, process: process}, nil
}

// mask covers every value, because a remote server receives the real value even of a bound secret.
func (RemoteRequest) mask(r *release, placeholders redact.Held) *redact.Set {
	return r.replyMask(r.all, placeholders)
}

func (r RemoteRequest) runWithoutSecrets(ctx context.Context, b *Broker, p *plan.Plan, launcher run.Launcher) (run.Exit, error) {
	d, err := deliver.ToOrigin(r.Target, nil, httpproxy.Config{Env: p.Environ})
	if err != nil {
		return run.Exit{}, err
	}
	defer d.Close(false)
	return startAndWait(ctx, launcher, run.Command{Remote: d.Remote}, b.maskWithoutSecrets())
}

// untilRevoked is a transport that fails after a revocation. It does not even send the end of the session.
type untilRevoked struct {
	grants *grant.Table
	lease  context.Context
	next   http.RoundTripper
}

func (u untilRevoked) RoundTrip(r *http.Request) (*http.Response, error) {
	u.grants.Poll()
	if cause := context.Cause(u.lease); errors.Is(cause, ErrRevoked) {
		return nil, cause
	}
	return u.next.RoundTrip(r)
}
