package admin

import (
	"cmp"
	"context"

	"keygrant/internal/approval"
	"keygrant/secrets"
)

// A Request is the Change that has the person type a secret that an agent lacks. It never replaces one.
type Request struct {
	Address, Description string
	Where                Where
	Caller               approval.Caller
}

func (r Request) prepare(ctx context.Context, a *Admin, _ *Result) (change, error) {
	r.Where.PreferProject = true
	if _, err := a.beforeChange(ctx, r.Where, r.Caller, r.Address); err != nil {
		return change{}, err
	}
	s, err := a.locateNew(r.Address, r.Where)
	if err != nil {
		return change{}, err
	}
	s.Description = &r.Description
	listed, err := a.Preview(s)
	return change{
		title: "request_secret " + s.Name, caller: r.Caller, localOnly: true,
		input: &approval.Input{Label: "Value of " + s.Name, Accept: func(text string) error {
			s.Value = []byte(text)
			return checkValue(secrets.Restrictions{}, s.Value)
		}},
		plan: func(c *secrets.Catalog) (edit, error) {
			e, err := s.addition(c, "An agent asks you to store "+labelOf(listed.entry)+".")
			e.AddFact("Allow covers", "storing it; the agent never sees it, and each use asks you")
			e.AddFact("If it is", "a well-known key or a PostgreSQL URL, it is bound to its hosts where that is known to work")
			if r.Description != "" {
				e.Claims = []approval.Fact{{Label: "description", Text: r.Description}}
			}
			return e, err
		},
	}, cmp.Or(r.Caller.Check(), err)
}

// addition is the edit that stores s, which must be new.
func (s Secret) addition(c *secrets.Catalog, question string) (e edit, err error) {
	if old, stored := c.Entry(s.id()); stored {
		return e, errStored(old.Label())
	}
	e.Question, e.puts = question, []Secret{s}
	return e, nil
}
