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

// A RunningCommand is a command that has secrets and has not ended. Revoking a wrapped server or one of its secrets stops
// it. Any other command is stopped only by `revoke --stop`.
type RunningCommand struct {
	table   *Table
	listing control.Running
	// names are all the names that revoke it. secrets has the names for each of listing.Secrets.
	names   []string
	secrets []heldSecret
	stamp   stamp
	// stops are the `revoke --stop` tokens that were last read from the file. It is nil until the file can be read.
	stops          []string
	cancel         context.CancelCauseFunc
	stopped, ended chan struct{}
}

type heldSecret struct {
	names []string
	stamp stamp
}

// Track lists a command as running until End is called. names has, for each of its secrets, the names that revoke it. The
// context ends when a revocation stops the command.
func (t *Table) Track(ctx context.Context, listing control.Running, names [][]string) (context.Context, *RunningCommand) {
	c := &RunningCommand{
		table: t, listing: listing, names: slices.Concat(names...), stopped: make(chan struct{}), ended: make(chan struct{}),
	}
	ctx, c.cancel = context.WithCancelCause(ctx)
	if listing.Server != "" {
		c.names = append(c.names, listing.Server)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	stampOf := t.stamper()
	c.stamp = stampOf(c.names)
	for _, own := range names {
		c.secrets = append(c.secrets, heldSecret{own, stampOf(own)})
	}
	if r, err := t.readRevocations(); err == nil {
		c.stops = r.stopsOf(c.names)
	}
	t.running = append(t.running, c)
	go t.pollUntil(c.ended)
	return ctx, c
}

// Stopped returns a channel that is closed when a revocation stops the command.
func (c *RunningCommand) Stopped() <-chan struct{} { return c.stopped }

// End removes the command from the list.
func (c *RunningCommand) End() {
	c.cancel(nil)
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(other *RunningCommand) bool { return other == c })
	close(c.ended)
}

func (c *RunningCommand) stop() {
	if !c.listing.Stopping {
		c.listing.Stopping = true
		close(c.stopped)
		c.cancel(ErrRevoked)
	}
}

// stopRevoked stops the commands that the revocations file says must stop. The caller must hold t.mu. A lost or damaged
// file stops wrapped servers, which start again after an approval. It does not stop a person's work.
func (t *Table) stopRevoked(r revocations, err error) {
	stampOf := t.stamperOf(r, err)
	for _, c := range t.running {
		if c.listing.Server != "" && stampOf(c.names) != c.stamp {
			c.stop()
		}
		if err != nil {
			continue
		}
		now := r.stopsOf(c.names)
		for i, before := range c.stops {
			if now[i] != "" && now[i] != before {
				c.stop()
			}
		}
		c.stops = now
	}
}

func (c *RunningCommand) describe(stampOf func([]string) stamp) control.Running {
	listing := c.listing
	listing.Secrets = slices.Clone(listing.Secrets)
	for i, s := range c.secrets {
		listing.Secrets[i].Revoked = stampOf(s.names) != s.stamp
	}
	return listing
}

// Running lists the commands that hold secrets, the oldest first.
func (t *Table) Running() []control.Running {
	t.mu.Lock()
	defer t.mu.Unlock()
	list, stampOf := []control.Running{}, t.stamper()
	for _, c := range t.running {
		list = append(list, c.describe(stampOf))
	}
	return list
}

// revokeRunning returns the running commands that r matches, and stops those that r must stop.
func (t *Table) revokeRunning(r control.Revocation) (named []control.Running) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stampOf := t.stamper()
	for _, c := range t.running {
		if !r.Covers(c.names...) {
			continue
		}
		if r.Stop || c.listing.Server != "" {
			c.stop()
		}
		named = append(named, c.describe(stampOf))
	}
	return named
}

// ErrRevoked is the cause of a context that a revocation ended.
var ErrRevoked = errors.New("its approval was revoked")

// A lease lets a proxy use a bound secret until the proxy closes or the secret is revoked.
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
		t.pollUntil(leased.Done())
		t.mu.Lock()
		defer t.mu.Unlock()
		t.leases = slices.DeleteFunc(t.leases, func(other *lease) bool { return other == l })
	}()
	return leased
}

// Leases gives one command's proxies the leases for its secrets. The proxies use no other part of the Table.
type Leases struct {
	*Table
	Plan  *plan.Plan
	Trail *audit.Trail
}

// For returns the lease of one secret.
func (l Leases) For(life context.Context, name string) context.Context {
	return l.Lease(life, NamesOf(l.Plan.Entry(name)))
}

// EndAccess revokes a secret in every process, because a reply contained part of it. Another guess then needs an approval,
// and its prompt warns of this.
func (l Leases) EndAccess(name string) {
	entry := l.Plan.Entry(name)
	revocation := control.Revocation{Secrets: []string{entry.ID()}}
	detail := fmt.Sprintf("a reply held part of %s, which could be the echo of a right guess at it", entry.Label())
	if err := errors.Join(guessed.Note(l.home, entry.ID()), l.WriteRevocation(context.Background(), revocation)); err != nil {
		detail += "; other processes could not be told: " + err.Error()
	}
	// Log first, because the revocation may end this process if it runs a wrapped server.
	_ = l.Trail.Add(audit.Record{Event: audit.Revoke, Secrets: []string{entry.Label()}, Detail: detail}) // the access ends either way
	l.Revoke(revocation)
}
