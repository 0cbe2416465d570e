// Package grant implements every way to skip a prompt, and revocation. [Table.Skip] lists the ways.
package grant

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/proc"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

const life = 15 * time.Minute

// A Subject identifies a request. It is the same when an agent repeats the request.
type Subject struct {
	// Text is a command, a tool or a change.
	Text, Dir string
	// With is a command's secrets and their versions, or a hash of a call's arguments.
	With string
}

// A Key is the same for two requests only if one approval covers both.
type Key struct {
	Subject Subject
	// Pin is a hash of the programs and scripts, or of the tool's definition.
	Pin string
}

// A Scope says what may replace a prompt. The zero Scope always needs a prompt.
type Scope struct {
	Key Key
	// Names are the secrets, servers and tools whose revocation ends the approval.
	Names []string
	// Repeatable is set if an Allow creates a 15-minute grant.
	Repeatable bool
	// Command is set for an agent's command, which a pass may cover.
	Command *pass.Command
	// Call is set for a call to a wrapped server.
	Call *Call
	// Harmless is set for a change to the store that neither loses, exposes nor loosens anything.
	Harmless bool
}

// A Table holds this process's grants and passes. They exist nowhere else.
type Table struct {
	// Keeper removes a pass's values from the audit record of a command that runs under it.
	Keeper  *keeper.Keeper
	Denials Denials

	home   string
	store  *secrets.Store
	uptime func() time.Duration
	cached atomic.Pointer[cachedRevocations]

	// starting is held from the lookup of a grant until its command has started. So no command can start on a grant after its
	// revocation has returned.
	starting sync.RWMutex

	mu     sync.Mutex
	grants map[Key]*grant
	// rounds holds the approved calls that a server may want more input for.
	rounds map[round]*grant
	// received counts the revocations that arrived by socket, by name. The key "" counts those of everything.
	received map[string]int
	leases   []*lease
	running  []*RunningCommand
}

// New returns an empty Table.
func New(home string, store *secrets.Store) *Table {
	return &Table{
		home: home, store: store, uptime: proc.Uptime, Denials: Denials{denied: map[Subject]denial{}},
		grants: map[Key]*grant{}, rounds: map[round]*grant{}, received: map[string]int{},
	}
}

type grant struct {
	listing control.Grant
	sealed  *keeper.Sealed
	names   []string
	stamp   stamp
	life    time.Duration
	// pass is set if this is a pass. request is then the ID of the request at which the person chose it.
	pass    *pass.Pass
	request string
	// Both clocks are kept, because the wall clock can be set back, and uptime can stop in a paused virtual machine.
	issued       time.Time
	issuedUptime time.Duration
}

// Skip reports whether a request may go ahead without a prompt, and logs the reason if so. It returns values only for a
// grant or a pass, which a person approved.
func (t *Table) Skip(ctx context.Context, s Scope, trail *audit.Trail) (sealed *keeper.Sealed, skipped bool, err error) {
	if s.Harmless {
		return nil, true, nil // the change writes its own audit record
	}
	if s.Call != nil {
		if d := t.Decision(ctx, s.Call); d.Action == policy.Allow {
			return nil, true, trail.NoteCall(string(d.Tier) + ": " + d.Rule)
		}
		if t.continues(s.Call) {
			return nil, true, trail.NoteCall("it continues an approved call")
		}
	}
	if g := t.grantFor(s); g != nil {
		return g.sealed, true, trail.Add(audit.Record{Event: audit.Grant})
	}
	if g, err := t.passFor(s.Command); err == nil {
		share := g.sealed.UnderPass(g.pass.Root, s.Command.Plan.Entries)
		t.Keeper.Scrub(share, &trail.Request)
		return share, true, trail.Add(audit.Record{Event: audit.Pass, Detail: "given at " + g.request})
	}
	return nil, false, nil
}

func (t *Table) grantFor(s Scope) *grant {
	if !s.Repeatable {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prune()
	return t.grants[s.Key]
}

// AddGrant records that a person allowed a request. It creates a grant if the scope is repeatable.
func (t *Table) AddGrant(s Scope, trail *audit.Trail, sealed *keeper.Sealed) {
	if !s.Repeatable && s.Call == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.newGrant(control.Grant{Secrets: trail.Request.Secrets, Command: trail.Summary(), Dir: trail.Request.Dir}, sealed, s.Names, life)
	if s.Repeatable {
		// Remove the grant for an earlier version of the same command's scripts.
		maps.DeleteFunc(t.grants, func(key Key, _ *grant) bool { return key.Subject == s.Key.Subject })
		t.grants[s.Key] = g
	}
	if s.Call != nil {
		t.rounds[s.Call.round(nil)] = g
	}
}

// newGrant returns a grant that starts now. The caller must hold t.mu.
func (t *Table) newGrant(listing control.Grant, sealed *keeper.Sealed, names []string, life time.Duration) *grant {
	now := time.Now().Round(0)
	listing.Expires = now.Add(life)
	time.AfterFunc(life, func() { t.List() }) // frees the grant even if there is no further request
	return &grant{
		listing: listing, sealed: sealed, names: names, stamp: t.stamper()(names), life: life, issued: now, issuedUptime: t.uptime(),
	}
}

// age returns a grant's age by whichever clock has advanced more. If the wall clock was set back, it returns the maximum.
func (t *Table) age(g *grant) time.Duration {
	const drift = time.Minute
	wall, up := time.Now().Round(0).Sub(g.issued), t.uptime()-g.issuedUptime
	if wall <= up-drift {
		return math.MaxInt64
	}
	return max(wall, up)
}

// Forget drops the grant of a request that could not be carried out.
func (t *Table) Forget(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.grants, key)
}

// prune drops the grants that have expired or were revoked. The caller must hold t.mu.
func (t *Table) prune() {
	if len(t.grants)+len(t.rounds) == 0 {
		return
	}
	stampOf := t.stamper()
	over := func(g *grant) bool { return t.age(g) >= g.life || g.stamp != stampOf(g.names) || g.sealed.HasFailed() }
	maps.DeleteFunc(t.grants, func(_ Key, g *grant) bool { return over(g) })
	maps.DeleteFunc(t.rounds, func(_ round, g *grant) bool { return over(g) })
}

// List returns the live grants and passes, sorted by expiry.
func (t *Table) List() []control.Grant {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prune()
	list := []control.Grant{}
	for _, g := range t.grants {
		list = append(list, g.listing)
	}
	slices.SortFunc(list, func(a, b control.Grant) int { return a.Expires.Compare(b.Expires) })
	return list
}

// IsName reports whether name is a valid name to revoke: that of a secret, a server, a tool or a standing grant.
func IsName(name string) bool {
	isOther := func(r rune) bool { return !varname.IsPart(r) && !strings.ContainsRune(".-/", r) }
	return name != "" && len(name) <= 200 && !strings.ContainsFunc(name, isOther)
}
