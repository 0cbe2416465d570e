// Package supervise is how a person watches over a home and the processes that use it: status and
// checks, and answering, unlocking or revoking. It stores nothing, which is package admin's job.
package supervise

import (
	"keygrant/broker/internal/gate"
)

// A Supervisor watches over one home.
type Supervisor struct{ gate *gate.Gate }

// New returns a Supervisor. It touches nothing.
func New(g *gate.Gate) *Supervisor { return &Supervisor{g} }
