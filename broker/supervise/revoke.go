package supervise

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
)

// Revoked is what a revocation did.
type Revoked = peer.Result

// Revoke ends the grants of the named secrets, servers, tools or standing grants, and stops the wrapped servers that have
// those secrets. With Stop, it stops every command that has them. With All, each process also drops a key that a
// passphrase unlocked. It needs no approval.
func (v *Supervisor) Revoke(ctx context.Context, r control.Revocation) (ended Revoked, err error) {
	for _, name := range r.Secrets {
		if !grant.IsName(name) {
			return ended, errors.New("a name may contain only letters, digits and _ . - /")
		}
	}
	typed := r.Secrets
	// A value that was typed as a name must not reach the file of revocations.
	r.Secrets = slices.DeleteFunc(slices.Clone(typed), func(name string) bool {
		return errors.Is(v.checkKnown(name), plan.ErrValueAsName)
	})
	standing, unknown := v.gate.Grants.RevokeStanding(ctx, r)
	ended, err = v.gate.Peers.Revoke(ctx, r)
	// A mistyped name is reported, but the other names are still revoked.
	ended.Voided += standing
	// A removed secret's name is still valid while a command has it.
	held := func(name string) bool {
		return slices.ContainsFunc(slices.Concat(ended.Stopped, ended.Holding), func(command control.Running) bool {
			return command.Server == name || slices.ContainsFunc(command.Secrets, func(s control.Held) bool { return s.Name == name })
		})
	}
	if unknown == nil {
		unknown = v.checkKnown(slices.DeleteFunc(slices.Clone(typed), held)...)
	}
	record := audit.Record{Event: audit.Revoke, Asker: v.gate.AskedBy(), Detail: approval.Count(ended.Voided, "grant")}
	if ended.Passes > 0 {
		record.Detail += fmt.Sprint("; passes: ", ended.Passes)
	}
	for _, name := range r.Secrets {
		// Do not log an unknown name. It may be a value, typed in the wrong place.
		if unknown == nil || held(name) || v.checkKnown(name) == nil {
			record.Secrets = append(record.Secrets, name)
		}
	}
	if r.All {
		record.Detail = "all: " + record.Detail
	}
	if r.Stop {
		record.Detail += "; --stop ended " + approval.Count(len(ended.Stopped), "command")
	}
	return ended, errors.Join(err, v.gate.Log.Append(record), unknown)
}

// checkKnown returns an error for a name that is neither a secret's nor a wrapped server's.
func (v *Supervisor) checkKnown(names ...string) error {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return err
	}
	for _, name := range names {
		server, _, _ := strings.Cut(name, ".")
		matches := func(g grant.Standing) bool { return g.ID == name || g.Server == server }
		standing := slices.ContainsFunc(grant.RecordedStanding(c), matches)
		stored := len(c.Named(name)) > 0
		if !stored && !standing && inventory.Latest(v.gate.Home, server) == nil {
			return plan.Place{Catalog: c}.Missing(name)
		}
	}
	return nil
}
