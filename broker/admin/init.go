package admin

import (
	"context"

	"keygrant/internal/setup/agents"
)

// StoreTokens stores the servers' tokens as shared secrets, and gives each token its Name. It tells stored of each.
func (a *Admin) StoreTokens(ctx context.Context, servers []*agents.Server, stored func(listed Listing, value string)) error {
	var incoming []Secret
	var tokens []*agents.Token
	for _, s := range servers {
		for i, t := range s.Tokens {
			secret := Secret{Name: t.Var, Value: []byte(t.Value), Description: new("for the MCP server " + s.Name)}
			secret.Server, secret.Unbind = s.Name, !t.WorksBound()
			incoming, tokens = append(incoming, secret), append(tokens, &s.Tokens[i])
		}
	}
	if len(incoming) == 0 {
		return nil
	}
	done, err := a.Apply(ctx, Batch{Title: "keygrant init", Source: "the agents' configs", Secrets: incoming})
	if err != nil {
		return err
	}
	for i, listed := range done.Secrets {
		tokens[i].Name = listed.Name
		stored(listed, tokens[i].Value)
	}
	return nil
}
