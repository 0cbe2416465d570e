// Package gate approves requests. Only [Gate.Authorize] makes an [Approval], and package keeper releases no value without one.
package gate

import (
	"fmt"
	"os"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/rules"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// Config configures a Gate.
type Config struct {
	Home string
	// Role is the keygrant command that is running, such as exec.
	Role string
	// Server is set in a process that serves an agent.
	Server   bool
	Channels ask.Channels
	// Environ is this process's environment. Password managers run with it.
	Environ []string
	// Warn shows the person a warning. It may be nil.
	Warn func(string)
	// PromptWarnings returns the warnings to add to every prompt of this process. It may be nil.
	PromptWarnings func() []string
}

// A Gate holds one process's state for one home. It is safe for concurrent use.
type Gate struct {
	Config
	Store    *secrets.Store
	Log      *audit.Log
	Keeper   *keeper.Keeper
	Grants   *grant.Table
	Asker    *ask.Asker
	Peers    *peer.Node
	Policies *rules.PolicyCache

	issuer keeper.Issuer
}

// New returns a Gate. It touches no file, keychain or display.
func New(config Config) *Gate {
	g := &Gate{Config: config, Store: secrets.Open(config.Home), Log: audit.Open(config.Home)}
	g.Grants = grant.New(g.Home, g.Store)
	g.Keeper, g.issuer = keeper.New(g.Store, g.Grants.RevokedAll)
	g.Grants.Keeper = g.Keeper
	g.Asker = &ask.Asker{Channels: g.Channels, Store: g.Store, Keeper: g.Keeper, Grants: g.Grants}
	g.Policies = &rules.PolicyCache{Home: g.Home, Store: g.Store}
	g.Peers = &peer.Node{
		Home: g.Home, Role: g.Role, Server: g.Server, Started: time.Now(), Warn: g.Warn,
		Store: g.Store, Keeper: g.Keeper, Grants: g.Grants, Asker: g.Asker,
	}
	return g
}

// AskedBy describes this process and its parent, for prompts and the audit log.
func (g *Gate) AskedBy() string {
	return fmt.Sprintf("keygrant %s (process %d), started by %s", g.Role, os.Getpid(), peer.ParentName())
}

// Begin starts the audit trail of a request.
func (g *Gate) Begin(command string, caller approval.Caller) *audit.Trail {
	return g.Log.Begin(audit.Record{
		Command: g.Log.Clip(command, approval.MaxSubject), Asker: g.AskedBy(),
		Client: g.Log.Clip(caller.Client, approval.MaxClient), Reason: g.Log.Clip(caller.Reason, approval.MaxReason),
	})
}
