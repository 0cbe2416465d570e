package plan

import (
	"context"
	"errors"
	"fmt"

	"keygrant/internal/command"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// Pinned is the state of a command's secrets, programs and scripts when it was planned.
type Pinned struct {
	Hash string
	// analysis is nil if no program runs here.
	analysis *command.Analysis
	entries  []secrets.Entry
	// risk is what Plan.risk returned, and root the project's directory.
	risk, root string
	// given are the variables that hold its secrets.
	given  []string
	served []ServedFile
}

// Recheck returns an error if any of that state has changed, so that the prompt is no longer accurate.
func (p Pinned) Recheck(ctx context.Context, store *secrets.Store) error {
	now, err := store.Catalog()
	if err != nil {
		return err
	}
	for _, entry := range p.entries {
		if current, _ := now.Entry(entry.ID()); current.Version() != entry.Version() {
			return fmt.Errorf("%s was replaced or removed while the prompt was open, so nothing ran", entry.Label())
		}
	}
	for _, file := range p.served {
		if err := file.Recheck(ctx); err != nil {
			return err
		}
	}
	if p.analysis == nil {
		return nil
	}
	again, err := command.Analyze(ctx, p.analysis.Command)
	if err != nil {
		return err
	}
	again = again.ForRisk(p.risk, p.root, p.given)
	lostGrant := p.analysis.NoGrantReason == "" && again.NoGrantReason != "" // for example, a new start-up file loads another
	if dir, _ := disk.RealDir(again.Dir); dir != again.Dir || again.Pin() != p.Hash || lostGrant {
		return errors.New("the command's directory, or one of its programs or scripts, changed while the prompt was open, so nothing ran")
	}
	return nil
}

// risk returns what makes an agent's request risky, or "". The pin misses files that a program loads itself, so a risky
// request gets a grant only if it runs no project code.
func (p *Plan) risk() string {
	switch {
	case p.IsForProduction():
		return "it is for production"
	case len(p.Raw) > 0:
		return "it gets a raw value"
	case p.Confinement == Waived:
		return "it runs unconfined"
	}
	return ""
}
