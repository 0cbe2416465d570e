package admin

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/setup/agents"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// candidateName returns the nth name to try for a server's token.
func (s Secret) candidateName(n int) string {
	if n == 0 {
		return s.Name
	}
	name := varname.From(s.Server + "_" + s.Name)
	if varname.Check(name) != nil {
		name = varname.From("PROJECT_" + name)
	}
	if n > 1 {
		name = name[:min(len(name), varname.Max-5)] + "_" + strconv.Itoa(n)
	}
	return name
}

// nameTokens gives each server's token the first candidate name that is free, or that already has the same value.
func (a *Admin) nameTokens(ctx context.Context, c *secrets.Catalog, list []Secret) {
	staged := keeper.Values{}
	isUsable := func(name string, value []byte) bool {
		entry, stored := c.Entry(name)
		if !stored {
			return staged[name] == nil || bytes.Equal(staged[name], value)
		}
		same, _ := a.keeper.Holds(ctx, keeper.Values{name: value}) // a value that cannot be read counts as different
		return same[name] && !entry.File && entry.From == ""
	}
	for i := range list {
		s := &list[i]
		if s.Server == "" {
			continue
		}
		n := 0
		for !isUsable(s.candidateName(n), s.Value) {
			n++
		}
		s.Name = s.candidateName(n)
		_, stored := c.Entry(s.Name)
		s.unchanged, staged[s.Name] = stored || staged[s.Name] != nil, s.Value
		// A token that two servers share is bound only if both work with a placeholder.
		s.Unbind = slices.ContainsFunc(list, func(other Secret) bool { return other.Unbind && bytes.Equal(other.Value, s.Value) })
	}
}

// StoreTokens stores the servers' tokens as shared secrets, and sets each token's Name. It calls stored for each one.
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
