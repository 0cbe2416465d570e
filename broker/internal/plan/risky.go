package plan

import (
	"context"
	"errors"
	"fmt"

	"keygrant/internal/command/findings"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/plain"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// Pinned is the state that a command's secrets, programs and scripts were read in.
type Pinned struct {
	Hash string
	// command is nil if no program runs here.
	command *pin.Command
	entries []secrets.Entry
	// risk is what Plan.risk returned, and root the project's directory.
	risk, root string
	earnsGrant bool
}

// Recheck returns an error if a prompt made from that state no longer tells the truth.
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
	if p.command == nil {
		return nil
	}
	basis, noGrantReason, err := p.read(ctx)
	if err != nil {
		return err
	}
	lostGrant := p.earnsGrant && noGrantReason != "" // as when a start-up file appears that pulls in another
	if dir, _ := disk.RealDir(p.command.Dir); dir != p.command.Dir || basis.Pin() != p.Hash || lostGrant {
		return errors.New("the command's directory, or one of its programs or scripts, changed while the prompt was open, so nothing ran")
	}
	return nil
}

// risk says what makes an agent's request risky, or returns "". Pinning misses the files that
// a program loads for itself, so a risky request earns a grant only for a plain command.
func (p *Plan) risk() string {
	switch {
	case p.UsesProduction() || varname.IsProduction(p.Place.Env):
		return "it is for production"
	case len(p.Raw) > 0:
		return "it gets a raw value"
	case p.Confinement == Waived:
		return "it runs unconfined"
	}
	return ""
}

// read follows the command, and says why it earns no grant, if it earns none.
func (p Pinned) read(ctx context.Context) (basis *pin.Basis, noGrantReason string, err error) {
	basis, err = pin.Follow(ctx, *p.command)
	if err != nil {
		return nil, "", err
	}
	noGrantReason = basis.Unpinned
	if p.risk != "" && noGrantReason == "" {
		startup, whyNot := plain.Check(*p.command, basis, p.root)
		basis.Scripts = append(basis.Scripts, startup...)
		if whyNot != nil {
			noGrantReason = fmt.Sprintf("%s, and %v", p.risk, whyNot)
		}
	}
	if len(findings.Destructive(basis)) > 0 {
		noGrantReason = "it looks destructive"
	}
	return basis, noGrantReason, nil
}
