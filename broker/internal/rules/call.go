package rules

import (
	"context"
	"errors"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
)

// CheckToolName returns an error if the policy denies a tool by its name alone.
func (cache *PolicyCache) CheckToolName(ctx context.Context, call grant.ToolCall) error {
	rules, err := cache.ForDir(ctx, call.Dir)
	tool := policy.Tool{Server: call.Server, Name: call.Name}
	if rule, refused := rules.Denies(tool); err == nil && refused {
		return denied(tool.FullName(), rule)
	}
	return err
}

// Decide returns the call with the policy's decision, and the channels to ask on. If the policy denies it, it also returns an error.
func (cache *PolicyCache) Decide(ctx context.Context, call grant.ToolCall) (*grant.Call, ask.Route, error) {
	rules, err := cache.ForDir(ctx, call.Dir)
	_, unverified := errors.AsType[storeError](err)
	definition := call.Definition
	// A person may have accepted that this definition of the tool is read-only.
	accepted := definition.Hash != "" && record[map[string]string](cache, AcceptedPrefix+call.Server)[call.Name] == definition.Hash
	tool := policy.Tool{
		Server: call.Server, Name: call.Name, ReadOnly: definition.ReadOnly, Destructive: definition.Destructive, Accepted: accepted,
	}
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
	decided := &grant.Call{ToolCall: call, Decision: d}
	if d.Action == policy.Deny {
		return decided, ask.Route{}, denied(tool.FullName(), d.Rule)
	}
	return decided, routeOf(rules), nil
}
