package main

import (
	"context"

	"keygrant/broker/admin"
)

// offerGH offers to lend gh's logins to commands. The rest of init is done by then, so only an interrupt is an error.
func (c initCmd) offerGH(ctx context.Context, a *app) error {
	offers, err := a.admin.GHLogins()
	if err != nil {
		note("gh's login cannot be offered to agents: %v", err)
	}
	for _, secret := range offers {
		note("gh is signed in. Agents can use that login without seeing it, as %s from the %s", secret.Name, secret.From)
		if c.DryRun {
			continue
		}
		if err := c.lend(ctx, a, secret); err != nil {
			note("%s was not stored: %v; `keygrant init` offers it again", secret.Name, err)
		}
	}
	if !c.DryRun {
		a.admin.RecognizeGHTokens(ctx)
	}
	return ctx.Err()
}

func (c initCmd) lend(ctx context.Context, a *app, secret admin.Secret) error {
	if proceed, err := confirm(ctx, "Set that up?", c.Yes, c.DryRun); !proceed {
		return err
	}
	return a.store(ctx, secret)
}
