package grant

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/internal/policy"
	"keygrant/internal/policy/inventory"
)

// A ToolCall is a call to a tool of a wrapped server.
type ToolCall struct {
	Server, Name string
	// Definition is the tool's definition from the running server, if the server lists the tool.
	Definition inventory.Tool
	Arguments  json.RawMessage
	// Dir is where the server runs, with links resolved.
	Dir    string
	Client string
	// Secrets are the server's secrets. Revoking one ends the grants of its tools.
	Secrets []string
	// Resumes is the server's request state, if this call supplies input that the server asked for.
	Resumes *string
}

// A Call is a ToolCall with the policy's decision on it.
type Call struct {
	ToolCall
	Decision policy.Decision
}

// Decision returns the policy's decision on a call, or Allow if a standing grant covers it.
func (t *Table) Decision(ctx context.Context, call *Call) policy.Decision {
	d := call.Decision
	if d.Action != policy.Ask || !d.Standing {
		return d
	}
	c, err := t.store.Catalog()
	if err != nil || t.store.Verify(ctx, c) != nil {
		return d
	}
	if covering := t.standing(ctx, c, func(g Standing) bool { return g.covers(call) }); len(covering) > 0 {
		d.Action, d.Rule, d.Grant = policy.Allow, "the standing grant "+covering[0].ID, false
	}
	return d
}

// A round identifies an approved call that the server is handling, or that waits for input which the server asked for.
type round struct {
	server, tool string
	arguments    [sha256.Size]byte
	waiting      bool
	state        string
}

func (call ToolCall) round(state *string) round {
	arguments := jsontext.Value(call.Arguments).Clone()
	_ = arguments.Format(jsontext.ReorderRawObjects(true)) // a client may send the keys in another order
	r := round{server: call.Server, tool: call.Name, arguments: sha256.Sum256(arguments)}
	if state != nil {
		r.waiting, r.state = true, *state
	}
	return r
}

// ExpectInput lets a call be repeated once, with the input that its server asked for. It does nothing unless a person
// approved the call.
func (t *Table) ExpectInput(call ToolCall, state string) {
	t.moveRound(call.round(nil), call.round(&state))
}

func (t *Table) continues(call *Call) bool {
	return call.Resumes != nil && t.moveRound(call.round(call.Resumes), call.round(nil))
}

func (t *Table) moveRound(from, to round) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prune()
	g, approved := t.rounds[from]
	if approved {
		delete(t.rounds, from)
		t.rounds[to] = g
	}
	return approved
}
