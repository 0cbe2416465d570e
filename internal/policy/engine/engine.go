// Package engine asks a policy engine about one call: Cedar in this process, or OPA or an AuthZEN service over HTTP.
package engine

import "encoding/json"

// A Query describes a call.
type Query struct {
	// Agent is the name that the client reports.
	Agent     string          `json:"agent"`
	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Tier      string          `json:"tier"`
	Arguments json.RawMessage `json:"arguments"`
}

func (q Query) name() string { return q.Server + "." + q.Tool }

// A Verdict is an engine's answer.
type Verdict string

// The verdicts, the least strict first. Default leaves the call to its tier.
const (
	Default Verdict = "default"
	Allow   Verdict = "allow"
	Ask     Verdict = "ask"
	Deny    Verdict = "deny"
)

var verdicts = []Verdict{Default, Allow, Ask, Deny}

// A Result is a verdict, and the reason for it if the engine gave one.
type Result struct {
	Verdict Verdict
	Reason  string
}
