package admin

import (
	"context"

	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// RequestSecret has the person type a secret that an agent lacks, and returns how it is listed. It never replaces one.
func (a *Admin) RequestSecret(
	ctx context.Context, address, description string, where Where, caller approval.Caller,
) (stored Listing, err error) {
	s, err := a.locateNew(address, where)
	if err != nil {
		return stored, err
	}
	s.Description = &description
	if err := caller.Check(); err != nil {
		return stored, err
	}
	listed, err := a.Preview(s)
	if err == nil {
		err = a.SetUp(ctx)
	}
	if err != nil {
		return stored, err
	}
	err = a.change(ctx, change{
		title: "request_secret " + s.Name, caller: caller, localOnly: true,
		input: &approval.Input{Label: "Value of " + s.Name, Accept: func(text string) error {
			s.Value = []byte(text)
			return checkValue(secrets.Restrictions{}, s.Value)
		}},
		describe: func(c *secrets.Catalog) (e effect, err error) {
			e, err = s.addition(c, "")
			e.Question = "An agent asks you to store " + labelOf(listed.entry) + "."
			e.Facts = []approval.Fact{{Label: "Allow covers", Text: "storing it; the agent never sees it, and each use asks you"}}
			e.AddFact("If it is", "a well-known key or a PostgreSQL URL, it is bound to its hosts")
			if description != "" {
				e.Claims = []approval.Fact{{Label: "description", Text: description}}
			}
			return e, err
		},
	})
	if err != nil {
		return stored, err
	}
	return a.Stored(s), nil
}

// addition is the effect of storing s, which must be new.
func (s Secret) addition(c *secrets.Catalog, detail string) (e effect, err error) {
	entry, err := s.entry(c)
	if _, stored := c.Entry(s.id()); stored {
		return e, errStored(entry.Label())
	}
	e.puts = []Secret{s}
	e.records = []audit.Record{{Event: audit.Set, Secrets: []string{entry.Label()}, Detail: detail}}
	return e, err
}
