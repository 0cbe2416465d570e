package gate

import (
	"context"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
)

// A Confirmation is an Action that is worded in advance.
type Confirmation struct {
	Needs Scope
	Words approval.Prompt
	Pass  *pass.Pass
}

// NewConfirmation returns one that only a person at this machine can answer. title is what they ran.
func (g *Gate) NewConfirmation(title string, use keeper.Use, question string) *Confirmation {
	r := &Confirmation{Needs: Scope{Trail: g.Begin(title, approval.Caller{}), Use: use, Route: ask.Route{LocalOnly: true}}}
	r.Words.Question = question
	return r
}

// Scope implements Action.
func (r *Confirmation) Scope() Scope { return r.Needs }

// Prompt implements Action.
func (r *Confirmation) Prompt(context.Context) (approval.Prompt, *pass.Pass, error) {
	return r.Words, r.Pass, nil
}

// Recheck has nothing to do: a change is planned again under the store's lock,
// and the rest act on the very values or process that were shown.
func (r *Confirmation) Recheck(context.Context) error { return nil }

// AddAsker has the prompt say which process asks.
func (r *Confirmation) AddAsker() { r.Words.AddFact("Asked by", r.Needs.Trail.Request.Asker) }

// Confirm has a person allow what uses no value, and adds records to its trail.
func (g *Gate) Confirm(ctx context.Context, r *Confirmation, records ...audit.Record) error {
	approved, err := g.Authorize(ctx, r)
	if err == nil && records != nil {
		err = r.Needs.Trail.Add(records...)
	}
	approved.Done(err)
	return err
}
