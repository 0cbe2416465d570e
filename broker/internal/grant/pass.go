package grant

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// ErrNoPass means that this process holds no pass.
var ErrNoPass = errors.New("there is no pass")

// passFor returns a live pass that covers a command, or why none does.
func (t *Table) passFor(c *pass.Command) (*grant, error) {
	if c == nil {
		return nil, ErrNoPass
	}
	whyNot := ErrNoPass
	for _, g := range t.passes() {
		err := g.pass.Check(c, t.age(g), t.Denials.hasText(c.Plan.Text))
		if err == nil {
			return g, nil
		}
		// Report the reason from the pass that comes closest to covering the command.
		_, needsReview := errors.AsType[pass.NeedsReviewError](err)
		if needsReview || errors.Is(whyNot, ErrNoPass) || errors.Is(whyNot, pass.ErrElsewhere) {
			whyNot = err
		}
	}
	return nil, whyNot
}

func (t *Table) passes() (live []*grant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prune()
	for _, g := range t.grants {
		if g.pass != nil {
			live = append(live, g)
		}
	}
	return live
}

// PassEnv returns the environment of the passes for a checkout. It returns "" if there is no pass, or if they differ.
func (t *Table) PassEnv(root string) (env string) {
	for _, g := range t.passes() {
		if g.pass.Root != root {
			continue
		}
		if env != "" && env != g.pass.Env {
			return ""
		}
		env = g.pass.Env
	}
	return env
}

// HasPass reports whether this process holds any pass.
func (t *Table) HasPass() bool { return t.passes() != nil }

// CheckPasses returns nil if a pass lets a command skip its prompt.
func (t *Table) CheckPasses(c *pass.Command) error {
	_, err := t.passFor(c)
	return err
}

// GivePass records a pass that a person chose. sealed holds all its values. It returns the values for the current command,
// which is the first to run under the pass.
func (t *Table) GivePass(p *pass.Pass, s Scope, trail *audit.Trail, sealed *keeper.Sealed) (*keeper.Sealed, error) {
	if s.Command == nil {
		return sealed, nil // this is `keygrant approve`; the waiting process keeps the pass
	}
	listing := control.Grant{Pass: p.Label(), Dir: p.Root}
	for _, entry := range p.Use.Entries {
		listing.Secrets = append(listing.Secrets, entry.Label())
	}
	detail := fmt.Sprintf("given for %d minutes: %s", p.Life/time.Minute, p.Label())
	if err := trail.Add(audit.Record{Event: audit.Pass, Secrets: listing.Secrets, Dir: p.Root, Detail: detail}); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.newGrant(listing, sealed, NamesOf(p.Use.Entries...), p.Life)
	g.pass, g.request = p, trail.ID()
	// Every command has a text, so this key cannot collide with a command's.
	t.grants[Key{Subject: Subject{Dir: p.Root, With: strings.Join(g.names, " ")}}] = g
	return sealed.UnderPass(p.Root, s.Command.Plan.Entries), nil
}

// PassesThatCanAdd returns the passes that would cover a secret that the command creates.
func (t *Table) PassesThatCanAdd(c *pass.Command, made secrets.Entry) (admitting []*pass.Pass) {
	for _, g := range t.passes() {
		if g.pass.CanAdd(c, made) {
			admitting = append(admitting, g.pass)
		}
	}
	return admitting
}

// JoinPass adds a secret to a pass, unless the pass has ended. The person must have approved a prompt that said so.
func (t *Table) JoinPass(p *pass.Pass, made secrets.Entry, sealed *keeper.Sealed, trail *audit.Trail) error {
	record := audit.Record{Event: audit.Pass, Secrets: []string{made.Label()}, Dir: p.Root, Detail: "a new secret joins: " + p.Label()}
	if err := trail.Add(record); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	stampOf := t.stamper()
	for key, g := range t.grants {
		if g.pass != p || g.stamp != stampOf(g.names) {
			continue
		}
		// Other goroutines read a grant without the lock, so change a copy.
		wider, joined := *p, *g
		wider.Use.Entries = append(slices.Clip(p.Use.Entries), made)
		joined.pass, joined.sealed, joined.names = &wider, g.sealed.With(sealed), NamesOf(wider.Use.Entries...)
		joined.stamp = stampOf(joined.names)
		joined.listing.Secrets = append(slices.Clip(g.listing.Secrets), made.Label())
		t.grants[key] = &joined
	}
	return nil
}

// EndPasses ends the passes for a checkout.
func (t *Table) EndPasses(root string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.grants, func(_ Key, g *grant) bool { return g.pass != nil && g.pass.Root == root })
}
