package broker

import (
	"cmp"
	"context"
	"slices"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/command/shell"
	"keygrant/internal/policy"
	"keygrant/internal/redact"
	"keygrant/internal/run"
)

// Wrapped is a request for a wrapped server: a ServerRequest or a RemoteRequest.
type Wrapped interface {
	Request
	describe() Server
	// runWithoutSecrets runs a server that gets no secret, and so needs no approval.
	runWithoutSecrets(context.Context, *Broker, *plan.Plan, run.Launcher) (run.Exit, error)
}

// A Server is what a front end needs to know of a wrapped server.
type Server struct {
	// Dir has its links resolved. Host is empty for a server that runs here.
	Name, Dir, Host string
	// Identity distinguishes it from other servers with the same name.
	Identity []string
	// Secrets are the names by which its secrets can be revoked. If there are none, it starts without a prompt.
	Secrets []string
}

// CheckServer describes a wrapped server, or returns why it cannot start. It shows no prompt and does not use the keychain.
func (b *Broker) CheckServer(r Wrapped) (Server, error) {
	p, err := b.planNow(r, Caller{})
	if err == nil || p.NeedsNoApproval {
		_, err = b.levels.forPlan(context.Background(), p)
	}
	s := r.describe()
	s.Dir, s.Secrets = p.Dir, slices.Compact(grant.NamesOf(p.Entries...))
	return s, err
}

// RunServer runs a wrapped server once it is approved, or at once if it gets no secret.
func (b *Broker) RunServer(ctx context.Context, r Wrapped, caller Caller, launcher run.Launcher) (run.Exit, error) {
	o, err := b.serve(ctx, r, caller, launcher)
	if o.plan.NeedsNoApproval {
		if err := b.checkMask(); err != nil {
			return run.Exit{}, err
		}
		return r.runWithoutSecrets(ctx, b, o.plan, launcher)
	}
	return o.exit, err
}

// A ServerRequest asks to start an MCP server on this machine.
type ServerRequest plan.Server

func (r ServerRequest) describe() Server { return Server{Name: r.Name, Identity: r.Args} }

func (r ServerRequest) text() string { return shell.Join(r.Args) }

func (r ServerRequest) plan(ctx context.Context, in plan.Input) (*plan.Plan, error) {
	return plan.ForServer(ctx, in, plan.Server(r))
}

func (ServerRequest) action(j *job) (gate.Action, error) {
	return singleAction{j, j.review().ForServer()}, nil
}

func (ServerRequest) deliver(_ context.Context, r *release) (*delivery, error) {
	if err := r.checkServerFiles(); err != nil {
		return nil, err
	}
	return r.toProgram()
}

// checkServerFiles is checkMask for a wrapped server, which a damaged revocations file would also stop at once.
func (b *Broker) checkServerFiles() error {
	_, err := b.gate.Grants.RevokedAll()
	return cmp.Or(err, b.checkMask())
}

func (ServerRequest) mask(r *release, placeholders redact.Held) *redact.Set {
	return r.replyMask(r.held, placeholders)
}

func (ServerRequest) runWithoutSecrets(ctx context.Context, b *Broker, p *plan.Plan, launcher run.Launcher) (run.Exit, error) {
	return b.runWithoutSecrets(ctx, p, launcher, b.maskWithoutSecrets())
}

// maskWithoutSecrets returns the mask for a wrapped server that gets no secret.
func (b *Broker) maskWithoutSecrets() *redact.Set {
	return b.forModel(redact.NewSet(nil, redact.Released))
}

// runWithoutSecrets runs a program that gets no secret, and so needs no approval.
func (b *Broker) runWithoutSecrets(ctx context.Context, p *plan.Plan, launcher run.Launcher, mask *redact.Set) (run.Exit, error) {
	level, err := b.levels.forPlan(ctx, p)
	if err != nil {
		return run.Exit{}, err
	}
	process, err := p.Find(plan.Variables(p.Command.Env)["PATH"])
	if err != nil {
		return run.Exit{}, err
	}
	return startAndWait(ctx, launcher, confinement{level: level}.apply(process, b.Home, ""), mask)
}

func startAndWait(ctx context.Context, launcher run.Launcher, process run.Command, mask *redact.Set) (run.Exit, error) {
	wait, err := launcher.Start(ctx, process, mask)
	if err != nil {
		return run.Exit{}, err
	}
	return wait(), nil
}

// PollRevocations reads the revocations file, and ends the context of any revoked server. That catches a revocation that
// this process missed, as while it was suspended. A front end calls it before it sends anything to a server.
func (b *Broker) PollRevocations() { b.gate.Grants.Poll() }

// NoPassthrough applies the default tiers to a wrapped server's calls even if there is no config.
func (b *Broker) NoPassthrough() { b.gate.Policies.NoPassthrough.Store(true) }

// UnverifiedPolicy returns the policy for dir without using the keychain. Use it only for display, never for a decision.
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
