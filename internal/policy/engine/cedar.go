package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
)

// CedarStarter is an example policy for a person to edit.
const CedarStarter = `// keygrant asks Cedar about every call. Run ` + "`keygrant trust`" + ` after each change.
//
//   principal  Agent::"claude-code"           what the client calls itself
//   action     Action::"call"
//   resource   Tool::"stripe.create_refund"   with resource.server, .tool and .tier
//   context    context.arguments              the tool's arguments
//
// forbid denies a call. With @ask it asks a person every time instead.
// permit lets a sensitive tool run without asking. If nothing matches, the tier decides.

// Refunds over 100, or of no stated amount, always ask.
@ask
forbid (principal, action, resource == Tool::"stripe.create_refund")
unless { context.arguments has amount && context.arguments.amount <= 100 };
`

// These limit the library's recursion. Each operator can add a level, as a bracket does.
const (
	maxBrackets  = 5000
	maxOperators = 20_000
)

// Policies is a parsed Cedar file.
type Policies struct{ set *cedar.PolicySet }

// ParseCedar checks a Cedar file's size limits, and parses it.
func ParseCedar(file, text string) (Policies, error) {
	if strings.Count(text, "(")+strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return Policies{}, fmt.Errorf("%s is over the limit of %d brackets", file, maxBrackets)
	}
	if len(regexp.MustCompile(`[-+*!.]|&&|\|\||\bif\b`).FindAllStringIndex(text, maxOperators+1)) > maxOperators {
		return Policies{}, fmt.Errorf("%s is over the limit of %d operators", file, maxOperators)
	}
	// The library expands `has a.b.c` into a test of each prefix.
	if regexp.MustCompile(`(?:\.(?:\w|\s|//.*\n)+){200}`).MatchString(regexp.MustCompile(`(?m)^\s*//.*`).ReplaceAllString(text, "")) {
		return Policies{}, fmt.Errorf("%s is over the limit of 200 attributes in a row", file)
	}
	set, err := cedar.NewPolicySetFromBytes(file, []byte(text))
	if err != nil {
		return Policies{}, fmt.Errorf("%s: %.200s", file, err.Error())
	}
	return Policies{set}, nil
}

// Evaluate returns the strictest verdict of the policies that match a call.
// Cedar skips a policy that it cannot evaluate, as when an amount is a string. Here, such a forbid policy counts as a match.
func (p Policies) Evaluate(q Query) (Result, error) {
	decoder := json.NewDecoder(bytes.NewReader(q.Arguments))
	decoder.UseNumber()
	var arguments any
	if err := decoder.Decode(&arguments); err != nil {
		return Result{}, err
	}
	tool := cedar.NewEntityUID("Tool", cedar.String(q.name()))
	attributes := cedar.NewRecord(cedar.RecordMap{
		"server": cedar.String(q.Server), "tool": cedar.String(q.Tool), "tier": cedar.String(q.Tier),
	})
	_, diagnostic := cedar.Authorize(p.set, cedar.EntityMap{tool: {UID: tool, Attributes: attributes}}, cedar.Request{
		Principal: cedar.NewEntityUID("Agent", cedar.String(q.Agent)),
		Action:    cedar.NewEntityUID("Action", "call"),
		Resource:  tool,
		Context:   cedar.NewRecord(cedar.RecordMap{"arguments": cedarValue(arguments)}),
	})

	strictest := Result{Verdict: Default}
	consider := func(id cedar.PolicyID, why string, failed bool) {
		policy, verdict := p.set.Get(id), Deny
		if _, ask := policy.Annotations()["ask"]; ask {
			verdict = Ask
		} else if policy.Effect() == cedar.Permit {
			verdict = map[bool]Verdict{false: Allow, true: Default}[failed]
		}
		if slices.Index(verdicts, verdict) > slices.Index(verdicts, strictest.Verdict) {
			strictest = Result{verdict, fmt.Sprintf("the policy at line %d%s", policy.Position().Line, why)}
		}
	}
	for _, reason := range diagnostic.Reasons {
		consider(reason.PolicyID, "", false)
	}
	for _, failure := range diagnostic.Errors {
		consider(failure.PolicyID, fmt.Sprintf(", which could not be evaluated (%.100s)", failure.Message), true)
	}
	return strictest, nil
}

// cedarValue converts a JSON value. A fraction becomes a decimal, or a string if it does not fit one.
// Comparing it with an integer then fails, and is never rounded.
func cedarValue(value any) cedar.Value {
	switch v := value.(type) {
	case bool:
		return cedar.Boolean(v)
	case string:
		return cedar.String(v)
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return cedar.Long(n)
		}
		f, _ := v.Float64()
		if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return cedar.Long(f)
		}
		if decimal, err := types.ParseDecimal(v.String()); err == nil {
			return decimal
		}
		return cedar.String(v)
	case []any:
		items := make([]cedar.Value, len(v))
		for i := range v {
			items[i] = cedarValue(v[i])
		}
		return cedar.NewSet(items...)
	case map[string]any:
		record := cedar.RecordMap{}
		for key, member := range v {
			if member != nil {
				record[cedar.String(key)] = cedarValue(member)
			}
		}
		return cedar.NewRecord(record)
	}
	return cedar.String("null")
}
