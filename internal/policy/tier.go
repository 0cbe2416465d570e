package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"keygrant/internal/policy/config"
)

// CommandServer is the server part of a command's name in a policy: exec.SECRET.
const CommandServer = "exec"

// A Policy is all the configs that apply in one directory.
type Policy struct {
	System            *config.Config
	Personal, Project Layer
	// NoPassthrough makes the default tiers apply even with no config.
	NoPassthrough bool
}

// A Layer is one config as it is now, and as it was when last trusted. Either may be nil.
type Layer struct{ Current, Trusted *config.Config }

// Untrusted reports whether the file differs from what a person has trusted.
func (l Layer) Untrusted() bool { return !config.Same(l.Current, l.Trusted) }

func (l Layer) versions() []*config.Config { return []*config.Config{l.Trusted, l.Current} }

// all returns every config whose restrictions apply.
func (p Policy) all() []*config.Config {
	configs := []*config.Config{p.System, p.Personal.Trusted, p.Personal.Current, p.Project.Trusted, p.Project.Current}
	configs = slices.DeleteFunc(configs, func(c *config.Config) bool { return c == nil })
	return slices.CompactFunc(configs, config.Same)
}

// Empty reports whether there is no config at all.
func (p Policy) Empty() bool { return len(p.all()) == 0 }

// Passthrough reports whether every call to a wrapped server is allowed, because there is no config.
func (p Policy) Passthrough() bool { return p.Empty() && !p.NoPassthrough }

// AsTrusted returns the policy that would apply if the current files were trusted.
func (p Policy) AsTrusted() Policy {
	p.Personal.Trusted, p.Project.Trusted = p.Personal.Current, p.Project.Current
	return p
}

// A Tool is a tool's name and annotations.
type Tool struct {
	Server, Name string
	// ReadOnly and Destructive are the server's own hints.
	ReadOnly, Destructive bool
	// Accepted is set if a person has accepted that this exact definition is read-only.
	Accepted bool
}

// FullName returns SERVER.TOOL.
func (t Tool) FullName() string { return t.Server + "." + t.Name }

// SuggestsRoutine reports whether its annotations would make it routine, once accepted.
func (t Tool) SuggestsRoutine() bool {
	return t.ReadOnly && !t.Destructive && !looksDestructive(t.Name)
}

// A tierRule is a tier, and where it came from.
type tierRule struct {
	tier config.Tier
	// The text is built only on demand, because most rules lose to another.
	section, pattern string
	config           *config.Config
}

func (f tierRule) String() string {
	rule := f.section
	if f.pattern != "" {
		rule += fmt.Sprintf(" %q", f.pattern)
	}
	if f.config != nil {
		rule += " in " + f.config.File
	}
	return rule
}

// matching appends the entries that match name to found. An entry replaces one with the same pattern from an earlier config.
func matching(found []tierRule, c *config.Config, section string, entries map[string]config.Tier, name string) []tierRule {
	for pattern, tier := range entries {
		if Matches(pattern, name) {
			found = slices.DeleteFunc(found, func(f tierRule) bool { return f.config != c && strings.EqualFold(f.pattern, pattern) })
			found = append(found, tierRule{tier, section, pattern, c})
		}
	}
	return found
}

// best returns the most specific rule, or the strictest of equally specific ones. With no rules, it returns the zero tierRule.
func best(found []tierRule) tierRule {
	if len(found) == 0 {
		return tierRule{}
	}
	return slices.MaxFunc(found, func(a, b tierRule) int {
		return cmp.Or(
			specificity(a.pattern)-specificity(b.pattern),
			a.tier.Strictness()-b.tier.Strictness(),
			strings.Compare(b.pattern, a.pattern),
		)
	})
}

// resolve finds a tool's tier, given one version of each config. It tries overrides, packs, annotations and then the defaults.
func resolve(t Tool, configs ...*config.Config) tierRule {
	name := t.FullName()
	var overrides, packed, annotated []tierRule
	unknown := tierRule{tier: config.Sensitive, section: "tiers.defaults.unknownTool"}
	destructive := tierRule{tier: config.Critical, section: "tiers.defaults.destructiveLooking"}
	for _, c := range configs {
		if c == nil {
			continue
		}
		overrides = matching(overrides, c, "tiers.overrides", c.Tiers.Overrides, name)
		annotated = matching(annotated, c, "the annotation of", c.Annotated, name)
		for _, pack := range c.Packs {
			packed = matching(packed, c, "packs", pack.Tiers, name)
		}
		if tier := c.Tiers.Defaults.UnknownTool; tier != "" {
			unknown.tier, unknown.config = tier, c
		}
		if tier := c.Tiers.Defaults.DestructiveLooking; tier != "" {
			destructive.tier, destructive.config = tier, c
		}
	}
	switch {
	case len(overrides) > 0:
		return best(overrides)
	case len(packed) > 0:
		return best(packed)
	case len(annotated) > 0:
		return best(annotated)
	case t.Server == CommandServer:
		return tierRule{tier: config.Sensitive, section: "the default for a command"}
	case t.Accepted && t.SuggestsRoutine():
		return tierRule{tier: config.Routine, section: "its read-only annotation, which you accepted"}
	case t.Destructive || looksDestructive(t.Name):
		if !unknown.tier.Above(destructive.tier) { // a server must not lower a tool's tier by calling it destructive
			return destructive
		}
	}
	return unknown
}

// tier returns the strictest tier that any mix of trusted and current configs gives.
func (p Policy) tier(t Tool) tierRule {
	var strictest tierRule
	raise := func(f tierRule) {
		if f.tier.Above(strictest.tier) {
			strictest = f
		}
	}
	for _, personal := range p.Personal.versions() {
		for _, project := range p.Project.versions() {
			raise(resolve(t, personal, project))
		}
	}
	name := t.FullName()
	for _, c := range p.all() {
		if c.Scope == "org" {
			raise(best(matching(nil, c, "tiers.overrides", c.Tiers.Overrides, name)))
		}
	}
	raise(p.floor(name))
	if t.Server == CommandServer {
		raise(tierRule{tier: config.Sensitive, section: "the lowest tier for a command"})
	}
	return strictest
}

// floor returns the highest tier floor of any config that matches a tool's name, or the zero tierRule.
func (p Policy) floor(name string) (highest tierRule) {
	for _, c := range p.all() {
		for pattern, tier := range c.Envelope.TierFloors {
			winsTie := tier == highest.tier && pattern < highest.pattern // map order must not decide which rule is reported
			if (tier.Above(highest.tier) || winsTie) && Matches(pattern, name) {
				highest = tierRule{tier, "adminEnvelope.tierFloors", pattern, c}
			}
		}
	}
	return highest
}

// Floor returns the lowest tier that the envelopes allow for a tool, or "".
func (p Policy) Floor(name string) config.Tier { return p.floor(name).tier }

// Tier returns a tool's tier.
func (p Policy) Tier(t Tool) config.Tier { return p.tier(t).tier }
