// Package admin is what a person does to a home: changing the store, exporting
// from it, and answering, unlocking or revoking other processes. Whatever needs
// the key is an Action that goes through [broker.Broker.Authorize].
package admin

import (
	"context"
	"sync"

	"keygrant/broker"
	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/rules"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// An Admin manages the home of one Broker.
type Admin struct {
	broker *broker.Broker
	store  *secrets.Store
	log    *audit.Log
	keeper *keeper.Keeper
	grants *grant.Table
	asker  *ask.Asker
	peers  *peer.Node
	rules  *rules.Book
	// declined holds the offers to attach a project that the person has denied.
	declined sync.Map
}

// New returns an Admin. It touches nothing.
func New(b *broker.Broker) *Admin {
	a := &Admin{broker: b}
	a.peers, a.rules, a.log = b.Parts()
	a.store, a.keeper, a.grants, a.asker = a.peers.Store, a.peers.Keeper, a.peers.Grants, a.peers.Asker
	return a
}

// A request is an Action that is worded in advance.
type request struct {
	scope  broker.Scope
	prompt approval.Prompt
	pass   *pass.Pass
}

func (r *request) Scope() broker.Scope { return r.scope }

func (r *request) Prompt(context.Context) (approval.Prompt, *pass.Pass, error) {
	return r.prompt, r.pass, nil
}

// Recheck has nothing to do: a change is described again under the store's lock,
// and the rest act on the very values or process that were shown.
func (r *request) Recheck(context.Context) error { return nil }

func (r *request) addAsker() { r.prompt.AddFact("Asked by", r.scope.Trail.Request.Asker) }

// request returns one that only a person at this machine can answer. title is what they ran.
func (a *Admin) request(title string, use keeper.Use, question string) *request {
	r := &request{scope: broker.Scope{Trail: a.broker.Begin(title, approval.Caller{}), Use: use, Route: ask.Route{LocalOnly: true}}}
	r.prompt.Question = question
	return r
}

// confirm has a person allow a request that uses no value, and adds records to its trail.
func (a *Admin) confirm(ctx context.Context, r *request, records ...audit.Record) error {
	approved, err := a.broker.Authorize(ctx, r)
	if err == nil && records != nil {
		err = r.scope.Trail.Add(records...)
	}
	approved.Done(err)
	return err
}
