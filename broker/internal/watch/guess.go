package watch

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/guessed"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
)

// EndAccess revokes a secret in every process, as a reply has held part of it.
// Whoever may be guessing at it needs a person's approval to guess again, at a prompt that says so.
func (c Command) EndAccess(name string) {
	var revocation control.Revocation
	var untold error
	label := name
	for _, entry := range c.Plan.Entries {
		if entry.Name == name {
			revocation.Secrets, label = append(revocation.Secrets, entry.ID()), entry.Label()
			untold = errors.Join(untold, guessed.Note(c.Home, entry.ID()))
		}
	}
	detail := fmt.Sprintf("a reply held part of %s, which could be the echo of a right guess at it", label)
	if err := errors.Join(untold, c.Grants.Write(context.Background(), revocation)); err != nil {
		detail += "; other processes could not be told: " + err.Error()
	}
	// The record comes first, as a wrapped server's process may end with its access.
	_ = c.Trail.Add(audit.Record{Event: audit.Revoke, Secrets: []string{label}, Detail: detail}) // the access ends either way
	c.Grants.Void(revocation)
}
