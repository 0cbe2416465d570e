package main

import (
	"context"
	"fmt"

	"keygrant/internal/setup/agents"
	"keygrant/internal/setup/doctor"
	"keygrant/internal/setup/leftovers"
)

// search runs s with the home's fingerprints. Without them, it still finds well-known keys.
func (a *app) search(ctx context.Context, s *leftovers.Search) (found doctor.Leftovers) {
	s.Prints, found.Unknown, found.Err = a.supervisor.Fingerprints(ctx)
	found.Report = s.Run(ctx)
	return found
}

// noteLeftovers says where the secrets that were just stored can still be read.
func (a *app) noteLeftovers(ctx context.Context, isReported func(path string, line int) bool) {
	m, err := a.machine()
	if err != nil {
		note("warning: keygrant could not search for other copies: %v", err)
		return
	}
	for _, f := range a.search(ctx, &leftovers.Search{Machine: m, Limit: leftovers.Quick, IsReported: isReported}).Findings() {
		if f.Level != doctor.OK {
			f.Text = "warning: " + f.Text
		}
		noteLine(f.Text)
		for _, line := range f.Details() {
			note("  %s", line)
		}
	}
}

// fix runs doctor --fix. It removes the copies that it can, and lists the rest.
func (c doctorCmd) fix(ctx context.Context, a *app, m agents.Machine) error {
	s := &leftovers.Search{Machine: m, Limit: leftovers.Thorough}
	note("searching for copies of secrets, which can take minutes")
	found := a.search(ctx, s)
	found.ListsAll = c.JSON
	if found.Err != nil { // with edited fingerprints, it could remove the wrong text
		return fmt.Errorf("nothing was removed, because %w: approve any request to rebuild them", found.Err)
	}
	edits := s.Plan(ctx, found.Report)
	if err := a.admin.RemoveLeftovers(ctx, edits, s.Prints); err != nil {
		_ = c.print(found.Findings()) // so Deny gives a full report and changes nothing
		return err
	}
	return c.print(found.AfterFix(edits))
}
