// Package supervise is how a person watches over a home and the processes that use it: status and
// checks, and answering, unlocking or revoking. It stores nothing, which is package admin's job.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
	"keygrant/internal/policy/inventory"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/desktop"
	"keygrant/internal/sys/disk"
)

// A Supervisor watches over one home.
type Supervisor struct{ gate *gate.Gate }

// New returns a Supervisor. It touches nothing.
func New(g *gate.Gate) *Supervisor { return &Supervisor{g} }

// lately is how long an unanswered request stays in a Status.
const lately = 24 * time.Hour

// A Status is the state of a home and of the processes that use it.
type Status struct {
	Home string `json:"home"`
	// Store is keychain or files, or empty before first use.
	Store      string `json:"store"`
	Secrets    int    `json:"secrets"`
	Passphrase bool   `json:"passphrase"`
	// Phone describes the paired phone, if there is one.
	Phone string `json:"phone"`
	// PhoneTopic is its ntfy topic, if it has one and the key is at hand.
	PhoneTopic string `json:"phoneTopic,omitempty"`
	// Confinement is the level that holds for agents' commands, or "" for none.
	Confinement confine.Level `json:"confinement"`
	// Exposure says how confined code could get round a prompt in this session, if it could.
	Exposure  string            `json:"exposure,omitempty"`
	Standing  []grant.Standing  `json:"standingGrants"`
	Processes []control.Process `json:"processes"`
	// Unanswered are the requests of the last day that nobody answered, the newest first.
	Unanswered []audit.Missed `json:"unanswered"`
	// Problems names what could not be checked, or failed its check.
	Problems []string `json:"problems,omitempty"`
}

// Status asks every running process what it holds.
func (v *Supervisor) Status(ctx context.Context) (Status, error) {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return Status{}, err
	}
	s := Status{Home: v.gate.Home, Store: string(c.Place()), Secrets: len(c.Entries()), Passphrase: c.HasPassphrase()}
	s.Confinement, _ = confine.DetectForCommands(ctx, v.gate.Home)
	s.Exposure = desktop.Exposure()
	asked := time.Now()
	var unreached, unread error
	s.Processes, unreached = v.gate.Peers.Others(ctx)
	if c.Exists() {
		if err := control.Check(v.gate.Home); err != nil {
			unreached = errors.Join(unreached, fmt.Errorf("running processes may be missing, as keygrant cannot listen here: %w", err))
		}
	}
	s.Unanswered, unread = v.gate.Log.Unanswered(asked.Add(-lately), asked, waitingIn(s.Processes))
	s.Phone, s.Standing = ask.PhoneSummary(c), v.gate.Grants.Standing(ctx, c)
	if phone, err := v.gate.Asker.Phone(ctx); err == nil {
		s.PhoneTopic = phone.Topic()
	}
	if err = errors.Join(unreached, unread, v.gate.Store.Verify(ctx, c)); err != nil {
		s.Problems = strings.Split(err.Error(), "\n")
	}
	return s, nil
}

func waitingIn(processes []control.Process) (ids []string) {
	for _, p := range processes {
		for _, w := range p.Waiting {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

// Policy returns the policy for dir.
func (v *Supervisor) Policy(ctx context.Context, dir string) (policy.Policy, error) {
	dir, err := disk.RealDir(dir)
	if err != nil {
		return policy.Policy{}, err
	}
	return v.gate.Policies.In(ctx, dir)
}

// Explain returns what would be decided on a call, going by the tool's recorded definition.
func (v *Supervisor) Explain(ctx context.Context, call grant.ToolCall) (d policy.Decision, err error) {
	if call.Dir, err = disk.RealDir(call.Dir); err != nil {
		return d, err
	}
	if recorded := inventory.Latest(v.gate.Home, call.Server); recorded != nil {
		call.Definition = recorded.Tools[call.Name]
	}
	decided, _, err := v.gate.Policies.Decide(ctx, call)
	if decided == nil {
		return d, err
	}
	return v.gate.Grants.Decision(ctx, decided), nil
}
