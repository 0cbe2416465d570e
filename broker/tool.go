package broker

import (
	"context"
	"crypto/sha256"
	"fmt"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/prompt"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
)

// A toolCall is the Action for a call to a wrapped server. It releases no value.
type toolCall struct{ scope gate.Scope }

func (t toolCall) Scope() gate.Scope { return t.scope }

func (t toolCall) Prompt(context.Context) (p approval.Prompt, _ *pass.Pass, err error) {
	p.Request, err = prompt.Call(t.scope.Grant.Call, t.scope.Trail.Request.Asker)
	return p, nil, err
}

// Recheck has nothing to check, because the bytes that were shown are the bytes that are sent.
func (toolCall) Recheck(context.Context) error { return nil }

// Permit calls send if the policy or a person allows the call. Otherwise it returns the reason.
func (b *Broker) Permit(ctx context.Context, call ToolCall, caller Caller, send func()) error {
	trail := b.beginCall(call)
	approved, err := b.authorizeCall(WithPerson(ctx, caller.Tell), call, gate.Scope{Caller: caller, Trail: trail})
	if err != nil {
		trail.Fail(err)
		return err
	}
	send()
	approved.Done(nil)
	return nil
}

func (b *Broker) authorizeCall(ctx context.Context, call ToolCall, scope gate.Scope) (*gate.Approval, error) {
	decided, route, err := b.gate.Policies.Decide(ctx, call)
	if err != nil {
		return nil, err
	}
	tool := call.Server + "." + call.Name
	scope.Route = route
	scope.Grant = grant.Scope{Call: decided, Repeatable: decided.Decision.Grant}
	scope.Grant.Names = append([]string{call.Server, tool}, call.Secrets...)
	if decided.Decision.Action != policy.Allow {
		subject := grant.Subject{Text: tool, With: fmt.Sprintf("%x", sha256.Sum256(call.Arguments))}
		scope.Grant.Key = grant.Key{Subject: subject, Pin: call.Definition.Hash}
		// No value is used, but a click can be faked. Setting the catalog makes the first prompt ask for the passphrase.
		if scope.Use.Catalog, err = b.gate.Store.Catalog(); err != nil {
			return nil, err
		}
	}
	return b.gate.Authorize(ctx, toolCall{scope})
}

// ExpectInput records that the server answered a call by asking for more input, with the given state. If a person approved
// that call, its next round needs no prompt.
func (b *Broker) ExpectInput(call ToolCall, state string) {
	b.gate.Grants.ExpectInput(call, state)
}

// CheckToolName refuses a call that the policy denies by name, so that no server is started for it.
func (b *Broker) CheckToolName(ctx context.Context, call ToolCall) error {
	err := b.gate.Policies.CheckToolName(ctx, call)
	if err != nil {
		b.Refuse(call, err)
	}
	return err
}

// Refuse logs a refused call.
func (b *Broker) Refuse(call ToolCall, why error) { b.beginCall(call).Fail(why) }

func (b *Broker) beginCall(call ToolCall) *audit.Trail {
	arguments := call.Arguments[:min(len(call.Arguments), audit.MaxClipped)]
	trail := b.gate.Begin(string(arguments), Caller{Client: call.Client})
	trail.Request.Tool, trail.Request.Dir = audit.Clip(call.Server+"."+call.Name, 300), call.Dir
	return trail
}
