// Package supervise lets a person inspect and control a home's processes: status, checks, approve, unlock and revoke.
// Changes to the store are in package admin.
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

// A Supervisor inspects and controls the processes of one home.
type Supervisor struct{ gate *gate.Gate }

// New returns a Supervisor. It does no I/O.
func New(g *gate.Gate) *Supervisor { return &Supervisor{g} }

// unansweredWindow is how long an unanswered request stays in a Status.
const unansweredWindow = 24 * time.Hour

// A Status is the state of a home and of the processes that use it.
type Status struct {
	Home string `json:"home"`
	// Store is keychain or files, or empty before first use.
	Store      string `json:"store"`
	Secrets    int    `json:"secrets"`
	Passphrase bool   `json:"passphrase"`
	// Phone describes the paired phone, if there is one.
	Phone string `json:"phone"`
	// PhoneTopic is its ntfy topic, if it has one and the key is available.
	PhoneTopic string `json:"phoneTopic,omitempty"`
	// Confinement is the confinement level of agents' commands, or "" for none.
	Confinement confine.Level `json:"confinement"`
	// Exposure says how confined code could bypass a prompt in this session, if it could.
	Exposure  string            `json:"exposure,omitempty"`
	Standing  []grant.Standing  `json:"standingGrants"`
	Processes []control.Process `json:"processes"`
	// Unanswered are the requests of the last day that nobody answered, the newest first.
	Unanswered []audit.UnansweredRequest `json:"unanswered"`
	// Problems names what could not be checked, or failed its check.
	Problems []string `json:"problems,omitempty"`
}

// Status returns the state of the home, and asks every running process for its grants and requests.
func (v *Supervisor) Status(ctx context.Context) (Status, error) {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return Status{}, err
	}
	s := Status{Home: v.gate.Home, Store: string(c.Storage()), Secrets: len(c.Entries()), Passphrase: c.HasPassphrase()}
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
	s.Unanswered, unread = v.gate.Log.Unanswered(asked.Add(-unansweredWindow), asked, waitingIn(s.Processes))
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
	return v.gate.Policies.ForDir(ctx, dir)
}

// Explain returns the decision that a call would get, using the tool's recorded definition.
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
