package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
)

// ErrRevoked is the cause with which a lease's context ends.
var ErrRevoked = errors.New("its approval was revoked")

// A lease is the approval of a bound secret, which lasts as long as its proxy runs.
type lease struct {
	names  []string
	stamp  stamp
	cancel context.CancelCauseFunc
}

// Lease returns a context that ends with ctx, or when any of names is revoked.
func (t *Table) Lease(ctx context.Context, names []string) context.Context {
	leased, cancel := context.WithCancelCause(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	l := &lease{names: names, stamp: t.stamper()(names), cancel: cancel}
	t.leases = append(t.leases, l)
	go func() {
		t.noticeUntil(leased.Done())
		t.mu.Lock()
		defer t.mu.Unlock()
		t.leases = slices.DeleteFunc(t.leases, func(other *lease) bool { return other == l })
	}()
	return leased
}

// Leases are those of one command's secrets, which is all that its proxies have of the Table.
type Leases struct {
	*Table
	Plan  *plan.Plan
	Trail *audit.Trail
}

// For returns the lease of one secret.
func (l Leases) For(life context.Context, name string) context.Context {
	return l.Lease(life, NamesOf(l.Plan.Entry(name)))
}

// EndAccess revokes a secret in every process, as a reply has held part of it.
// Whoever may be guessing at it needs a person's approval to guess again, at a prompt that says so.
func (l Leases) EndAccess(name string) {
	entry := l.Plan.Entry(name)
	revocation := control.Revocation{Secrets: []string{entry.ID()}}
	detail := fmt.Sprintf("a reply held part of %s, which could be the echo of a right guess at it", entry.Label())
	if err := errors.Join(guessed.Note(l.home, entry.ID()), l.Write(context.Background(), revocation)); err != nil {
		detail += "; other processes could not be told: " + err.Error()
	}
	// The record comes first, as a wrapped server's process may end with its access.
	_ = l.Trail.Add(audit.Record{Event: audit.Revoke, Secrets: []string{entry.Label()}, Detail: detail}) // the access ends either way
	l.Void(revocation)
}
