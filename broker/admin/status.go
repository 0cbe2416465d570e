package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"keygrant/broker"
	"keygrant/broker/internal/ask"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
	"keygrant/internal/policy/inventory"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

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
	Confinement confine.Level     `json:"confinement"`
	Standing    []StandingGrant   `json:"standingGrants"`
	Processes   []control.Process `json:"processes"`
	// Unanswered are the requests of the last day that nobody answered, the newest first.
	Unanswered []audit.Missed `json:"unanswered"`
	// Problems names what could not be checked, or failed its check.
	Problems []string `json:"problems,omitempty"`
}

// Status asks every running process what it holds.
func (a *Admin) Status(ctx context.Context) (Status, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return Status{}, err
	}
	s := Status{Home: a.broker.Home, Store: string(c.Place()), Secrets: len(c.Entries()), Passphrase: c.HasPassphrase()}
	s.Confinement, _ = confine.OfCommands(ctx, a.broker.Home)
	asked := time.Now()
	var unreached, unread error
	s.Processes, unreached = a.processes(ctx)
	if c.Exists() {
		unreached = errors.Join(unreached, a.checkListening())
	}
	s.Unanswered, unread = a.log.Unanswered(asked.Add(-lately), asked, waitingIn(s.Processes))
	s.Phone, s.Standing = ask.PhoneSummary(c), a.grants.Standing(ctx, c)
	if phone, err := a.asker.Phone(ctx); err == nil {
		s.PhoneTopic = phone.Topic()
	}
	if err = errors.Join(unreached, unread, a.store.Verify(ctx, c)); err != nil {
		s.Problems = strings.Split(err.Error(), "\n")
	}
	return s, nil
}

// processes returns the others that answer, the oldest first, and an error for those that do not.
func (a *Admin) processes(ctx context.Context) ([]control.Process, error) {
	processes := []control.Process{}
	replies, err := a.peers.CallAll(ctx, control.Message{Status: true})
	for _, reply := range replies {
		if p := reply.Process; p != nil && p.PID != os.Getpid() {
			processes = append(processes, *p)
		}
	}
	slices.SortFunc(processes, func(a, b control.Process) int { return a.Started.Compare(b.Started) })
	return processes, err
}

// checkListening fails where a process that runs would not be found.
func (a *Admin) checkListening() error {
	if err := control.Check(a.broker.Home); err != nil {
		return fmt.Errorf("running processes may be missing, as keygrant cannot listen here: %w", err)
	}
	return nil
}

func waitingIn(processes []control.Process) (ids []string) {
	for _, p := range processes {
		for _, w := range p.Waiting {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

// CheckStore checks that every value is there, and opens if the key is at hand.
// It returns where values are kept, or would be.
func (a *Admin) CheckStore(ctx context.Context) (place string, err error) {
	err = a.store.Settled(func(c *secrets.Catalog) error {
		place = string(c.Place())
		if !c.Exists() {
			chosen, err := a.store.ChoosePlace(ctx)
			place = string(chosen)
			return err
		}
		if _, err := a.verified(ctx); err != nil {
			return err
		}
		return a.keeper.Check(ctx, c)
	})
	return place, err
}

// Policy returns the policy for dir.
func (a *Admin) Policy(ctx context.Context, dir string) (policy.Policy, error) {
	dir, err := disk.RealDir(dir)
	if err != nil {
		return policy.Policy{}, err
	}
	return a.rules.In(ctx, dir)
}

// Explain returns what would be decided on a call, going by the tool's recorded definition.
func (a *Admin) Explain(ctx context.Context, call broker.ToolCall) (d policy.Decision, err error) {
	if call.Dir, err = disk.RealDir(call.Dir); err != nil {
		return d, err
	}
	if recorded := inventory.Latest(a.broker.Home, call.Server); recorded != nil {
		call.Definition = recorded.Tools[call.Name]
	}
	decided, _, err := a.rules.Decide(ctx, call)
	if decided == nil {
		return d, err
	}
	return a.grants.Decision(ctx, decided), nil
}
