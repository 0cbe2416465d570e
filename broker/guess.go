package broker

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/guessed"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
)

// endAccess revokes a secret in every process, as a reply has held part of it.
// Whoever may be guessing at it needs a person's approval to guess again, at a prompt that says so.
func (j *job) endAccess(name string) {
	entry := j.plan.Entry(name)
	revocation := control.Revocation{Secrets: []string{entry.ID()}}
	detail := fmt.Sprintf("a reply held part of %s, which could be the echo of a right guess at it", entry.Label())
	if err := errors.Join(guessed.Note(j.Home, entry.ID()), j.gate.Grants.Write(context.Background(), revocation)); err != nil {
		detail += "; other processes could not be told: " + err.Error()
	}
	// The record comes first, as a wrapped server's process may end with its access.
	_ = j.trail.Add(audit.Record{Event: audit.Revoke, Secrets: []string{entry.Label()}, Detail: detail}) // the access ends either way
	j.gate.Grants.Void(revocation)
}
