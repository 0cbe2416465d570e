package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// An Incoming is a token that is being moved out of an agent's config, to be shared.
type Incoming struct {
	Secret
	// Owner is the server that it belongs to, which goes in front of a name that is taken.
	Owner string
}

// candidate returns the nth name to try.
func (in Incoming) candidate(n int) string {
	if n == 0 {
		return in.Name
	}
	name := varname.From(in.Owner + "_" + in.Name)
	if varname.Check(name) != nil {
		name = varname.From("PROJECT_" + name)
	}
	if n > 1 {
		name = name[:min(len(name), varname.Max-5)] + "_" + strconv.Itoa(n)
	}
	return name
}

// ImportTokens stores values without replacing any, reads each back, and returns their
// names. A value that is already stored under one of its candidate names keeps it.
func (a *Admin) ImportTokens(ctx context.Context, source string, incoming []Incoming) (names []string, err error) {
	for _, in := range incoming {
		if err := errors.Join(varname.Check(in.Name), checkValue(secrets.Restrictions{}, in.Value)); err != nil {
			return nil, fmt.Errorf("%s: %w", in.Name, err)
		}
	}
	if err := a.SetUp(ctx); err != nil {
		return nil, err
	}
	err = a.change(ctx, change{
		title: "keygrant import " + source,
		describe: func(c *secrets.Catalog) (e effect, err error) {
			e.Question, e.harmless, e.isBulk = "Store "+approval.Count(len(incoming), "secret")+" from "+source+"?", true, true
			names, e.puts = a.place(ctx, c, incoming)
			return e, nil
		},
		records: func(e effect) []audit.Record {
			var added []string
			for _, s := range e.puts[:min(len(e.puts), plan.MaxSecrets)] {
				added = append(added, s.Name)
			}
			detail := fmt.Sprintf("imported from %s; %d already stored", source, len(names)-len(e.puts))
			return []audit.Record{{Event: audit.Set, Secrets: added, Detail: detail}}
		},
	})
	if err != nil {
		return nil, err
	}
	written := keeper.Values{}
	for i, name := range names {
		written[name] = incoming[i].Value
	}
	same, err := a.keeper.Holds(ctx, written)
	for _, name := range names {
		if err == nil && !same[name] {
			err = fmt.Errorf("%s did not read back as it was written", name)
		}
	}
	return names, err
}

// place returns the name of each token, and those that are not stored yet.
func (a *Admin) place(ctx context.Context, c *secrets.Catalog, incoming []Incoming) (names []string, added []Secret) {
	staged := keeper.Values{}
	// takes reports whether name is free, or has this very value.
	takes := func(name string, value []byte) bool {
		entry, stored := c.Entry(name)
		if !stored {
			return staged[name] == nil || bytes.Equal(staged[name], value)
		}
		same, _ := a.keeper.Holds(ctx, keeper.Values{name: value}) // one that cannot be read is simply not the same
		return same[name] && !entry.File && entry.From == ""
	}
	for _, in := range incoming {
		n := 0
		for !takes(in.candidate(n), in.Value) {
			n++
		}
		in.Name = in.candidate(n)
		names = append(names, in.Name)
		if _, stored := c.Entry(in.Name); stored || staged[in.Name] != nil {
			continue
		}
		staged[in.Name] = in.Value
		// A token that two servers share is bound only if that suits both.
		in.Unbind = slices.ContainsFunc(incoming, func(other Incoming) bool { return other.Unbind && bytes.Equal(other.Value, in.Value) })
		added = append(added, in.Secret)
	}
	return names, added
}
