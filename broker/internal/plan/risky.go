package plan

import (
	"context"
	"fmt"

	"keygrant/internal/command/findings"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/plain"
	"keygrant/secrets/varname"
)

// risk says what makes an agent's request risky, or returns "". Pinning misses the files that
// a program loads for itself, so a risky request earns a grant only for a plain command.
func (p *Plan) risk() string {
	r := p.Request
	switch {
	case !r.Server || r.Wrap != "": // it earns no grant in any case
		return ""
	case p.UsesProduction() || varname.IsProduction(p.Place.Env):
		return "it is for production"
	case len(p.Raw) > 0:
		return "it gets a raw value"
	case r.Unconfined:
		return "it runs unconfined"
	}
	return ""
}

// read follows the command, and says why it earns no grant, if it earns none.
func (p Pinned) read(ctx context.Context) (basis *pin.Basis, noGrantReason string, err error) {
	basis, err = pin.Follow(ctx, p.command)
	if err != nil {
		return nil, "", err
	}
	noGrantReason = basis.Unpinned
	if p.risk != "" && noGrantReason == "" {
		startup, whyNot := plain.Check(p.command, basis, p.root)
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
