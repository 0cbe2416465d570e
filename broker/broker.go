// Package broker decides whether a request gets a secret, and delivers it.
//
// Each kind of request has a file: exec.go, agent.go, store_as.go, server.go, remote.go and tool.go. All but the last go
// through serve in run.go: plan, decide, ask, deliver, run, record. Only Authorize in internal/gate makes an Approval, and
// internal/keeper releases no value without one. Front ends never have the key. Channels depend only on internal/approval.
package broker

import (
	"cmp"
	"context"
	"errors"

	"keygrant/broker/admin"
	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/broker/supervise"
	"keygrant/internal/approval"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// These aliases let front ends use types from the broker's internal packages.
type (
	// Config configures a Broker.
	Config = gate.Config
	// A ToolCall is a call to a tool of a wrapped server.
	ToolCall = grant.ToolCall
	// A Caller is the program that made a request and waits for its result.
	Caller = approval.Caller
	// Channels are the ways to reach a person.
	Channels = ask.Channels
	// A MissingError lists secrets that are not stored.
	MissingError = plan.MissingError
	// A NoChannelError means that a request could not be shown to anybody.
	NoChannelError = ask.NoChannelError
)

var (
	// ErrNoSecrets means that a request names no secret, and keygrant found none for it.
	ErrNoSecrets = plan.ErrNoSecrets
	// ErrNothingToRelease means that a command would get what it needs without keygrant.
	ErrNothingToRelease = plan.ErrNothingToRelease
	// ErrRevoked is the cause of a wrapped server's context when its approval is revoked.
	ErrRevoked = grant.ErrRevoked
)

// MaxValue is the size of the largest value.
const MaxValue = secrets.MaxValue

// Progress messages that a person at the machine does not need, because they can see what happens.
const (
	AtDialog   = "waiting for approval in a dialog"
	AtTerminal = "waiting for approval at the terminal"
	Running    = "running"
)

// A Broker serves one home in one process. It is safe for concurrent use.
type Broker struct {
	Config
	Admin      *admin.Admin
	Supervisor *supervise.Supervisor

	gate     *gate.Gate
	levels   levelCache
	newFiles newFiles
}

// New returns a Broker. It touches no file, keychain or display.
func New(config Config) *Broker {
	g := gate.New(config)
	b := &Broker{Config: config, Admin: admin.New(g), Supervisor: supervise.New(g), gate: g, levels: levelCache{home: g.Home}}
	g.PromptWarnings = b.promptWarnings
	return b
}

func (b *Broker) promptWarnings() []string {
	if b.PromptWarnings == nil {
		return b.newFiles.warnings()
	}
	return append(b.newFiles.warnings(), b.PromptWarnings()...)
}

// Listen lets the home's other processes reach this one, until Close. It also repairs the fingerprints, because a server's
// start may be the only time that keygrant runs between an upgrade and the agent's first command.
func (b *Broker) Listen() {
	b.gate.Peers.Listen()
	_ = b.gate.Keeper.UpdateFingerprints(context.Background()) // doctor reports a file that stays incomplete
}

// Close waits until finished requests are withdrawn from the phone, and then stops listening.
func (b *Broker) Close() {
	b.newFiles.close()
	b.gate.Asker.Wait()
	b.gate.Peers.Close()
	b.upgradeUnlocked(context.Background())
}

// Waiting returns how many of this process's requests wait for an answer.
func (b *Broker) Waiting() int { return len(b.gate.Asker.Waiting()) }

// Check plans a request and returns any error. It shows no prompt.
func (b *Broker) Check(r Request, caller Caller) error {
	_, err := b.planNow(r, caller)
	return err
}

func (b *Broker) planNow(r Request, caller Caller) (*plan.Plan, error) {
	catalog, err := b.gate.Store.Catalog()
	if err != nil {
		return &plan.Plan{}, err
	}
	return r.plan(context.Background(), b.input(catalog, r, caller))
}

// OfferAttach offers to attach a stored project's secrets to dir, if the request would otherwise lack secrets there.
func (b *Broker) OfferAttach(ctx context.Context, r Request, dir string, caller Caller) error {
	catalog, err := b.gate.Store.Catalog()
	if err != nil {
		return nil //nolint:nilerr // serve reports it, and logs it
	}
	place := plan.At(catalog, cmp.Or(dir, "."))
	if place.AttachHint() == "" {
		return nil
	}
	err = b.Check(r, caller)
	if _, isMissing := errors.AsType[*MissingError](err); !isMissing && !plan.GetsNothing(err) {
		return nil
	}
	return b.Admin.Attach(ctx, place, caller)
}

// WithPerson returns a context in which keygrant waits for the keychain's own prompt. It calls tell when it does.
func WithPerson(ctx context.Context, tell func(text string)) context.Context {
	return secrets.WithPerson(ctx, tell)
}

// Blocked reports whether err means that the home or the keychain cannot be reached, as in a sandbox.
func Blocked(err error) bool { return disk.Blocked(err) || errors.Is(err, secrets.ErrUnreachable) }

// ErrLost means that the keychain has lost the home's items.
var ErrLost = secrets.ErrLost

// NotApproved reports whether err means that a request was denied, went unanswered or could not be shown.
func NotApproved(err error) bool {
	_, nobody := errors.AsType[*NoChannelError](err)
	return nobody || errors.Is(err, approval.ErrDenied) || errors.Is(err, approval.ErrSilence)
}
