package gate

import (
	"context"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
)

// A Confirmation is an Action with a fixed prompt.
type Confirmation struct {
	Needs Scope
	Words approval.Prompt
	Pass  *pass.Pass
}

// NewConfirmation returns a Confirmation that only a person at this machine can answer. title is the command that they ran.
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

// Recheck has nothing to check. A change to the store is planned again under the store's lock, and the other confirmations
// act on exactly the values or the process that were shown.
func (r *Confirmation) Recheck(context.Context) error { return nil }

// AddAsker adds the requesting process to the prompt.
func (r *Confirmation) AddAsker() { r.Words.AddFact("Asked by", r.Needs.Trail.Request.Asker) }

// Confirm asks for approval of an action that uses no value. If it is allowed, Confirm logs records.
func (g *Gate) Confirm(ctx context.Context, r *Confirmation, records ...audit.Record) error {
	approved, err := g.Authorize(ctx, r)
	if err == nil && records != nil {
		err = r.Needs.Trail.Add(records...)
	}
	approved.Done(err)
	return err
}
