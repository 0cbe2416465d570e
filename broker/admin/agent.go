package admin

import (
	"cmp"
	"context"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// An Output is the new secret that a command's output will be stored as. The command's prompt shows it.
type Output struct {
	Name, Label string
	Warnings    []string
	// Entry is the secret's metadata, as far as that is known without its value.
	Entry secrets.Entry

	secret Secret
}

// BeforeOutput creates the home and attaches the project in dir, if that is needed to store an Output at address.
func (a *Admin) BeforeOutput(ctx context.Context, address, dir string, caller approval.Caller) error {
	if err := varname.Check(varname.Base(address)); err != nil {
		return err
	}
	if err := a.SetUp(ctx); err != nil {
		return err
	}
	_, err := a.attachIfAddressed(ctx, Where{Dir: dir, PreferProject: true}, caller, address)
	return err
}

// LocateOutput returns the new secret at an address. Call it before the command's prompt.
func (a *Admin) LocateOutput(address, dir string, from plan.Origin) (Output, error) {
	s, err := a.locateNew(address, Where{Dir: dir, Env: from.Env})
	if err != nil {
		return Output{}, err
	}
	// Output that was made with a production key is production too. Otherwise development would get it, and a pass
	// could cover it.
	s.needsMark = s.needsMark || from.Production
	listed, err := a.Preview(s)
	return Output{Name: s.Name, Label: labelOf(listed.entry), Warnings: listed.loosens, Entry: listed.entry, secret: s}, err
}

// Entry returns the secret's entry in the store.
func (l Listing) Entry() secrets.Entry { return l.entry }

// StoreOutput stores the value. It asks again only if that loosens something that the command's prompt did not warn of.
func (a *Admin) StoreOutput(ctx context.Context, o Output, value []byte, caller approval.Caller) (Listing, error) {
	s := o.secret
	s.Value, s.origin = value, "the output of a command"
	done, err := a.Apply(ctx, change{
		title: "store_as " + s.Name, caller: caller,
		plan: func(c *secrets.Catalog) (edit, error) {
			e, err := s.addNew(c, "Store the command's output as "+o.Label+"?")
			e.accepted = o.Warnings
			return e, err
		},
	})
	if err != nil {
		return Listing{}, err
	}
	return done.Secrets[0], nil
}

// A SecretRequest is the Change that asks the person to type a secret that an agent needs. It never replaces a secret.
type SecretRequest struct {
	Address, Description string
	Where                Where
	Caller               approval.Caller
}

func (r SecretRequest) prepare(ctx context.Context, a *Admin, _ *Result) (change, error) {
	r.Where.PreferProject = true
	if _, err := a.attachIfAddressed(ctx, r.Where, r.Caller, r.Address); err != nil {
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
			e, err := s.addNew(c, "An agent asks you to store "+labelOf(listed.entry)+".")
			e.AddFact("Allow covers", "storing it; the agent never sees it, and each use asks you")
			e.AddFact("If it is", "a well-known key or a PostgreSQL URL, it is bound to its hosts where that is known to work")
			if r.Description != "" {
				e.Claims = []approval.Fact{{Label: "description", Text: r.Description}}
			}
			return e, err
		},
	}, cmp.Or(r.Caller.Check(), err)
}

// addNew returns the edit that stores s, or an error if s is already stored.
func (s Secret) addNew(c *secrets.Catalog, question string) (e edit, err error) {
	if old, stored := c.Entry(s.id()); stored {
		return e, errStored(old.Label())
	}
	e.Question, e.puts = question, []Secret{s}
	return e, nil
}
