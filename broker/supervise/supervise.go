// Package supervise is how a person watches over a home and the processes that use it: status and
// checks, and answering, unlocking or revoking. It stores nothing, which is package supervise's job.
package supervise

import (
	"keygrant/broker"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/rules"
	"keygrant/internal/audit"
)

// A Supervisor watches over the home of one Broker.
type Supervisor struct {
	broker *broker.Broker
	peers  *peer.Node
	rules  *rules.Book
	log    *audit.Log
}

// New returns a Supervisor. It touches nothing.
func New(b *broker.Broker) *Supervisor {
	v := &Supervisor{broker: b}
	v.peers, v.rules, v.log = b.Parts()
	return v
}
