// Package broker is the one gate between a request and a secret.
//
// Start with [Broker.Authorize], which alone makes an [Approval], and without which
// internal/keeper opens nothing. run.go takes a command through it, tool.go a call to
// a wrapped server, and package admin what a person does to the store. Front ends
// never have the key. Channels know only internal/approval.
package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/plan"
	"keygrant/broker/internal/rules"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// What front ends see of the broker's own packages.
type (
	// A Request asks to run one command with secrets.
	Request = plan.Request
	// A Reading is the state that a command was in when it was asked for.
	Reading = plan.Reading
	// A ToolCall is a call to a tool of a wrapped server.
	ToolCall = rules.ToolCall
	// A Caller is who waits for an answer.
	Caller = approval.Caller
	// Channels are the ways to reach a person.
	Channels = ask.Channels
	// A MissingError lists secrets that are not stored.
	MissingError = plan.MissingError
	// A NoChannelError means that a request could not be shown to anybody.
	NoChannelError = ask.NoChannelError
)

var (
	// ErrNoSecrets means that a request names no secret, and that none could be worked out.
	ErrNoSecrets = plan.ErrNoSecrets
	// ErrNothingToRelease means that a command would get what it needs without keygrant.
	ErrNothingToRelease = plan.ErrNothingToRelease
	// ErrRevoked is the cause with which a wrapped server's context ends when its approval is revoked.
	ErrRevoked = grant.ErrRevoked
)

// MaxValue is the size of the largest value.
const MaxValue = secrets.MaxValue

// Kinds of progress that a person at the machine can see for themselves.
const (
	AtDialog   = "waiting for approval in a dialog"
	AtTerminal = "waiting for approval at the terminal"
	Running    = "running"
)

// Config is what a Broker is wired with.
type Config struct {
	Home string
	// Role is the keygrant command that is running, such as exec.
	Role string
	// Server is set in a process that serves an agent. Only there does an approval earn a grant.
	Server   bool
	Channels Channels
	// Environ is the environment that this process was given, with which it runs password managers.
	Environ []string
	// Warn tells the person of trouble that stops nothing. It may be nil.
	Warn func(string)
}

// A Broker serves one home in one process. It is safe for concurrent use.
type Broker struct {
	Config
	store  *secrets.Store
	log    *audit.Log
	keeper *keeper.Keeper
	issuer keeper.Issuer
	grants *grant.Table
	asker  *ask.Asker
	peers  *peer.Node
	rules  *rules.Book
	// confinement is the level for its commands, and passConfinement for those under a pass, once each has been tested.
	confinement, passConfinement atomic.Pointer[confine.Level]
}

// New returns a Broker. It touches no file, keychain or display.
func New(config Config) *Broker {
	b := &Broker{Config: config, store: secrets.Open(config.Home), log: audit.Open(config.Home)}
	b.grants = grant.New(b.Home, b.store)
	b.keeper, b.issuer = keeper.New(b.store, b.grants.RevokedAll)
	b.grants.Keeper = b.keeper
	b.asker = ask.New(b.Channels, b.store, b.keeper)
	b.rules = &rules.Book{Home: b.Home, Store: b.store}
	b.peers = &peer.Node{Home: b.Home, Role: b.Role, Server: b.Server, Started: time.Now(), Store: b.store, Keeper: b.keeper, Grants: b.grants, Asker: b.asker, Warn: b.Warn}
	return b
}

// Parts is for packages admin and supervise alone, which the linter sees to. The Issuer is not among them.
func (b *Broker) Parts() (*peer.Node, *rules.Book, *audit.Log) { return b.peers, b.rules, b.log }

// Listen makes this process known to the home's others, until Close.
func (b *Broker) Listen() { b.peers.Listen() }

// Close stops listening, once what has ended is withdrawn from the phone.
func (b *Broker) Close() {
	b.asker.Wait()
	b.peers.Close()
	b.upgradeUnlocked(context.Background())
}

// Waiting returns how many of this process's requests wait for an answer.
func (b *Broker) Waiting() int { return len(b.asker.Waiting()) }

// AskedBy says who asks, as far as the system can tell.
func (b *Broker) AskedBy() string {
	return fmt.Sprintf("keygrant %s (process %d), started by %s", b.Role, os.Getpid(), peer.ParentName())
}

// Begin starts the audit trail of a request.
func (b *Broker) Begin(command string, caller Caller) *audit.Trail {
	return b.log.Begin(audit.Record{
		Command: audit.Clip(command, approval.MaxSubject), Asker: b.AskedBy(),
		Client: audit.Clip(caller.Client, approval.MaxClient), Reason: audit.Clip(caller.Reason, approval.MaxReason),
	})
}

// WithPerson returns a context under which the keychain's own prompt is waited for, and tell says so.
func WithPerson(ctx context.Context, tell func(text string)) context.Context {
	return secrets.WithPerson(ctx, tell)
}

// Blocked reports whether err is what a sandbox causes: the home or the keychain is out of reach.
func Blocked(err error) bool { return disk.Blocked(err) || errors.Is(err, secrets.ErrUnreachable) }

// ErrLost means that the keychain has lost the home's items.
var ErrLost = secrets.ErrLost

// NotApproved reports whether err means that a request was denied, went unanswered or could not be shown.
func NotApproved(err error) bool {
	_, nobody := errors.AsType[*NoChannelError](err)
	return nobody || errors.Is(err, approval.ErrDenied) || errors.Is(err, approval.ErrSilence)
}
