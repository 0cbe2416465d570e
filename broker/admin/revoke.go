package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/policy/inventory"
	"keygrant/internal/sys/control"
	"keygrant/secrets/varname"
)

// Revoked is what a revocation did.
type Revoked = peer.Result

// Revoke voids the grants of secrets, servers, tools or standing grants by name, and
// stops the wrapped servers that hold them, or with Stop every command that does. With All,
// each process also drops a key that a passphrase opened. It takes no approval.
func (a *Admin) Revoke(ctx context.Context, r control.Revocation) (ended Revoked, err error) {
	for _, name := range r.Secrets {
		if !isName(name) {
			return ended, errors.New("a name may hold only letters, digits and _ . - /")
		}
	}
	typed := r.Secrets
	// A value that was typed as a name must not reach the file of revocations.
	r.Secrets = slices.DeleteFunc(slices.Clone(typed), func(name string) bool { return errors.Is(a.checkKnown([]string{name}), plan.ErrValueAsName) })
	standing, unknown := a.grants.VoidStanding(ctx, r)
	ended, err = a.peers.Revoke(ctx, r)
	// A mistyped name is reported, but does not hold up the others.
	ended.Voided += standing
	// A secret that has been removed is still known to the commands that hold it.
	held := func(name string) bool {
		return slices.ContainsFunc(slices.Concat(ended.Stopped, ended.Holding), func(command control.Running) bool {
			return command.Server == name || slices.ContainsFunc(command.Secrets, func(s control.Held) bool { return s.Name == name })
		})
	}
	if unknown == nil {
		unknown = a.checkKnown(slices.DeleteFunc(slices.Clone(typed), held))
	}
	record := audit.Record{Event: audit.Revoke, Asker: a.broker.AskedBy(), Detail: approval.Count(ended.Voided, "grant")}
	if ended.Passes > 0 {
		record.Detail += fmt.Sprint("; passes: ", ended.Passes)
	}
	for _, name := range r.Secrets {
		// What names nothing may be a value, typed in the wrong place.
		if unknown == nil || held(name) || a.checkKnown([]string{name}) == nil {
			record.Secrets = append(record.Secrets, name)
		}
	}
	if r.All {
		record.Detail = "all: " + record.Detail
	}
	if r.Stop {
		record.Detail += "; --stop ended " + approval.Count(len(ended.Stopped), "command")
	}
	return ended, errors.Join(err, a.log.Append(record), unknown)
}

// holding returns the running commands that were given any of the labelled secrets before it was replaced or removed.
func (a *Admin) holding(ctx context.Context, labels []string) (holding []control.Running) {
	if labels == nil {
		return nil
	}
	processes, _ := a.processes(ctx) // the change has been made, and this is only advice
	for _, p := range processes {
		for _, command := range p.Running {
			if slices.ContainsFunc(command.Secrets, func(s control.Held) bool { return s.Revoked && slices.Contains(labels, s.Label) }) {
				holding = append(holding, command)
			}
		}
	}
	return holding
}

func isName(name string) bool {
	return name != "" && len(name) <= 200 && !strings.ContainsFunc(name, func(r rune) bool { return !varname.IsPart(r) && !strings.ContainsRune(".-/", r) })
}

// checkKnown returns an error for a name that is neither a secret's nor a wrapped server's.
func (a *Admin) checkKnown(names []string) error {
	c, err := a.store.Catalog()
	if err != nil {
		return err
	}
	for _, name := range names {
		server, _, _ := strings.Cut(name, ".")
		standing := slices.ContainsFunc(grant.Recorded(c), func(g StandingGrant) bool { return g.ID == name || g.Server == server })
		stored := len(c.Named(name)) > 0
		if !stored && !standing && inventory.Latest(a.broker.Home, server) == nil {
			return plan.Place{Catalog: c}.Missing(name)
		}
	}
	return nil
}
