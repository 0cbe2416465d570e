// Package admin changes the store, through [Admin.Apply], and exports from it. Whatever needs
// the key is an Action that goes through [broker.Broker.Authorize].
package admin

import (
	"sync"

	"keygrant/broker"
	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/rules"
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
