package rules

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/internal/approval"
	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
	"keygrant/internal/policy/inventory"
)

func denied(name, rule string) error {
	return fmt.Errorf("%w by the policy: %s is refused by %s", approval.ErrDenied, name, rule)
}

func routeOf(rules policy.Policy) (route ask.Route) {
	route.Order, route.Patience = rules.Channels()
	return route
}

// A ToolCall is a call to a tool of a wrapped server.
type ToolCall struct {
	Server, Name string
	// Definition is what the running server says of the tool, if it lists it.
	Definition inventory.Tool
	Arguments  json.RawMessage
	// Dir is where the server runs, with links resolved.
	Dir    string
	Client string
	// Secrets are the server's. Revoking one voids the grants of its tools.
	Secrets []string
	// Resumes is the server's state that the call comes back with, if it brings input that was asked for.
	Resumes *string
}

// Undecided returns the call as package grant knows it.
func (call ToolCall) Undecided() *grant.Call {
	return &grant.Call{Server: call.Server, Tool: call.Name, Client: call.Client, Arguments: call.Arguments, Resumes: call.Resumes}
}

// Screen refuses a call that the policy denies by name alone.
func (cache *PolicyCache) Screen(ctx context.Context, call ToolCall) error {
	rules, err := cache.In(ctx, call.Dir)
	tool := policy.Tool{Server: call.Server, Name: call.Name}
	if rule, refused := rules.Denies(tool); err == nil && refused {
		return denied(tool.FullName(), rule)
	}
	return err
}

// Decide returns a call with the policy's decision, and where to ask. A denial is an error too.
func (cache *PolicyCache) Decide(ctx context.Context, call ToolCall) (*grant.Call, ask.Route, error) {
	rules, err := cache.In(ctx, call.Dir)
	_, unverified := errors.AsType[storeError](err)
	definition := call.Definition
	// A person may have accepted that this definition of the tool is read-only.
	accepted := definition.Hash != "" && record[map[string]string](cache, AcceptedPrefix+call.Server)[call.Name] == definition.Hash
	tool := policy.Tool{Server: call.Server, Name: call.Name, ReadOnly: definition.ReadOnly, Destructive: definition.Destructive, Accepted: accepted}
	if err != nil && (!unverified || !rules.FailsOpen(tool)) {
		return nil, ask.Route{}, err
	}
	d := rules.Decide(ctx, policy.Call{Tool: tool, Agent: call.Client, Arguments: call.Arguments})
	if unverified {
		if d.Tier != config.Routine || d.Action != policy.Allow {
			return nil, ask.Route{}, err
		}
		d.FailedOpen, d.Rule = true, "failOpen, as "+err.Error()
	}
	decided := call.Undecided()
	decided.Decision = d
	if d.Action == policy.Deny {
		return decided, ask.Route{}, denied(tool.FullName(), d.Rule)
	}
	return decided, routeOf(rules), nil
}
