// Package policy decides whether a tool call or a command is allowed, needs an approval, or is denied.
//
// It knows nothing of approvals or storage.
// The broker gives it two versions of each config: the current file, and the one that a person last trusted. [Policy.Decide] applies
// the stricter.
package policy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"keygrant/internal/policy/config"
	"keygrant/internal/policy/engine"
)

// An Action is what happens to a call.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// A Call is one use of a tool. For a command, the tool is exec.SECRET.
type Call struct {
	Tool
	Agent     string
	Arguments json.RawMessage
}

// A Decision is what the policy says of a call.
type Decision struct {
	Tier   config.Tier `json:"tier"`
	Action Action      `json:"decision"`
	Rule   string      `json:"rule"`
	// Grant is set if an approval lasts for 15 minutes. Standing is set if a standing grant may replace the approval.
	Grant    bool `json:"earnsGrant"`
	Standing bool `json:"-"`
	// FailedOpen is set when the call is allowed only because failOpen names it.
	FailedOpen bool `json:"failedOpen,omitempty"`
}

// Decide applies the rules and the engines to a call. It is the only place where a policy is applied.
func (p Policy) Decide(ctx context.Context, call Call) Decision {
	command := call.Server == CommandServer
	if p.Passthrough() && !command {
		return Decision{Tier: p.Tier(call.Tool), Action: Allow, Rule: "there is no config, so wrap is a passthrough"}
	}
	d, forced := p.byRules(call.Tool)
	if d.Action == Deny {
		return d
	}
	permit := p.explicitAllow(call.Tool)
	for _, e := range p.engines() {
		result, err := e.evaluate(ctx, call, d.Tier)
		rule := fmt.Sprintf("the %s engine of %s", e.config.PDP.Engine, e.config.File)
		if result.Reason != "" {
			rule += ": " + result.Reason
		}
		switch {
		case err != nil && d.Tier == config.Routine && p.FailsOpen(call.Tool):
			d.FailedOpen = true
			d.Rule = fmt.Sprintf("failOpen, as %s failed: %v", rule, err)
		case err != nil:
			return d.deny(fmt.Sprintf("%s, which failed: %v", rule, err))
		case result.Verdict == engine.Deny:
			return d.deny(rule)
		case result.Verdict == engine.Ask:
			d, forced = d.force(rule), true
		case result.Verdict == engine.Allow && e.mayAllow:
			permit = rule
		}
	}
	// A permit applies only where a grant would, so never to a critical tool. It never applies to a command.
	mayPermit := d.Grant && !forced && !command
	if permit != "" && mayPermit {
		d.Action, d.Rule, d.Grant = Allow, permit, false
	}
	return d
}

// byRules decides without the engines. forced is set if the call needs a new approval every time.
func (p Policy) byRules(tool Tool) (d Decision, forced bool) {
	found := p.tier(tool)
	d = Decision{
		Tier: found.tier, Action: Ask, Rule: found.String(),
		Grant: found.tier == config.Sensitive, Standing: tool.Server != CommandServer,
	}
	if d.Tier == config.Routine {
		d.Action = Allow
	}
	if rule, denied := p.Denies(tool); denied {
		return d.deny(rule), false
	}
	if d.Tier.Above(p.Ceiling()) {
		d.Grant, d.Standing = false, false
	}
	for _, c := range p.all() {
		if slices.Contains(c.Envelope.ForceApproval, d.Tier) {
			d, forced = d.force(found.String()+", and "+tierRule{section: "adminEnvelope.forceApproval", config: c}.String()), true
		}
		if pattern, ok := firstMatch(c.Envelope.ForceApprovalTools, tool.FullName()); ok {
			d, forced = d.force(tierRule{section: "envelope.forceApprovalTools", pattern: pattern, config: c}.String()), true
		}
	}
	return d, forced
}

// explicitAllow returns the rule that lets a tool run without a prompt, or "". It applies only while every config is trusted.
func (p Policy) explicitAllow(t Tool) string {
	for _, c := range []*config.Config{p.Personal.Trusted, p.Project.Trusted} {
		if c != nil && slices.Contains(c.Allow, t.FullName()) && p.allTrusted() {
			return tierRule{section: "explicitAllow", pattern: t.FullName(), config: c}.String()
		}
	}
	return ""
}

func (p Policy) allTrusted() bool { return !p.Personal.Untrusted() && !p.Project.Untrusted() }

func (d Decision) force(rule string) Decision {
	d.Action, d.Rule = Ask, rule
	d.Grant, d.Standing = false, false
	return d
}

func (d Decision) deny(rule string) Decision { return Decision{Tier: d.Tier, Action: Deny, Rule: rule} }

// Denies returns the rule that refuses a tool by its name alone, if one does.
func (p Policy) Denies(t Tool) (rule string, denied bool) {
	for _, c := range p.all() {
		if pattern, ok := firstMatch(c.Envelope.DenyTools, t.FullName()); ok {
			return tierRule{section: "adminEnvelope.denyTools", pattern: pattern, config: c}.String(), true
		}
		if pattern, ok := firstMatch(c.Deny, t.FullName()); ok {
			return tierRule{section: "deny", pattern: pattern, config: c}.String(), true
		}
	}
	return "", false
}

// FailsOpen reports whether both the trusted and the current version of a config list the tool under failOpen.
func (p Policy) FailsOpen(t Tool) bool {
	lists := func(c *config.Config) bool {
		return c != nil && slices.ContainsFunc(c.FailOpen, func(f config.FailOpen) bool {
			_, listed := firstMatch(f.Tools, t.FullName())
			return listed
		})
	}
	return slices.ContainsFunc([]Layer{p.Personal, p.Project}, func(l Layer) bool { return lists(l.Trusted) && lists(l.Current) })
}

// Ceiling returns the highest tier that a standing grant may cover.
func (p Policy) Ceiling() config.Tier {
	ceiling := config.Critical
	for _, c := range p.all() {
		if limit := c.Envelope.GrantCeiling; limit != "" && ceiling.Above(limit) {
			ceiling = limit
		}
	}
	return ceiling
}

// LetsPassCover reports whether a pass may include a secret. Each command under the pass is still decided.
func (p Policy) LetsPassCover(secret string) bool {
	d, _ := p.byRules(Tool{Server: CommandServer, Name: secret})
	return d.Grant
}

// PassLife returns how long a pass lasts, or 0 if passes are forbidden. The strictest config applies.
func (p Policy) PassLife() time.Duration {
	life := time.Hour
	for _, c := range p.all() {
		if minutes := c.Approval.PassMinutes; minutes != nil {
			life = min(life, time.Duration(*minutes)*time.Minute)
		}
	}
	return life
}

// DefaultWait is how long each channel other than the dialog waits, unless a config sets it.
const DefaultWait = 300 * time.Second

// Channels returns where to ask and how long to wait. The order is nil for the default.
// An untrusted config cannot replace a trusted order, or lengthen the wait.
func (p Policy) Channels() (order []string, timeout time.Duration) {
	seconds := int(DefaultWait / time.Second)
	for _, c := range []*config.Config{p.Personal.Current, p.Project.Current, p.Personal.Trusted, p.Project.Trusted} {
		if c != nil && len(c.Approval.ChannelOrder) > 0 {
			order = c.Approval.ChannelOrder
		}
	}
	for _, c := range []*config.Config{p.Personal.Trusted, p.Project.Trusted} {
		if c != nil && c.Approval.TimeoutSeconds > 0 {
			seconds = c.Approval.TimeoutSeconds
		}
	}
	for _, layer := range []Layer{p.Personal, p.Project} {
		if c := layer.Current; c != nil && layer.Untrusted() && c.Approval.TimeoutSeconds > 0 {
			seconds = min(seconds, c.Approval.TimeoutSeconds)
		}
	}
	return order, time.Duration(seconds) * time.Second
}
