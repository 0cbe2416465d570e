package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/policy/config"
)

// A setting is one entry of a config, with whether adding or dropping it is safe.
type setting struct {
	value string
	// Unless it is known to be safe, adding or dropping a setting counts as loosening.
	safeToAdd, safeToDrop bool
}

func settings(c *config.Config) map[string]setting {
	all := map[string]setting{}
	if c == nil {
		return all
	}
	put := func(key string, s setting) {
		if s.value != "" {
			all[key] = s
		}
	}
	putTier := func(key string, tier config.Tier) {
		put(key, setting{string(tier), tier == config.Critical, tier == config.Routine})
	}
	restrict := func(key, value string) { put(key, setting{value: value, safeToAdd: true}) }

	if c.Scope == "org" {
		restrict("scope", c.Scope)
	}
	putTier("unknown tools", c.Tiers.Defaults.UnknownTool)
	putTier("destructive-looking tools", c.Tiers.Defaults.DestructiveLooking)
	for pattern, tier := range c.Tiers.Overrides {
		putTier(pattern, tier)
	}
	for server, pack := range c.Packs {
		for pattern, tier := range pack.Tiers {
			putTier(pattern+" (pack "+server+")", tier)
		}
	}
	for name, tier := range c.Annotated {
		putTier(name+" (annotation)", tier)
	}
	for _, pattern := range c.Deny {
		restrict(pattern+" (deny)", "denied")
	}
	for _, name := range c.Allow {
		put(name+" (explicitAllow)", setting{value: "runs without asking, if it is sensitive", safeToDrop: true})
	}
	for _, pattern := range c.Envelope.ForceApprovalTools {
		restrict(pattern+" (forceApprovalTools)", "always ask")
	}
	for _, entry := range c.FailOpen {
		for _, pattern := range entry.Tools {
			put(pattern+" (failOpen)", setting{value: "may fail open", safeToDrop: true})
		}
	}
	put("channels", setting{value: strings.Join(c.Approval.ChannelOrder, ", ")})
	if c.Approval.TimeoutSeconds > 0 {
		put("approval time-out", setting{value: fmt.Sprint(c.Approval.TimeoutSeconds, " s")})
	}
	if minutes := c.Approval.PassMinutes; minutes != nil {
		restrict(fmt.Sprintf("passes of over %d minutes", *minutes), "refused")
	}
	if c.PDP.IsExternal() {
		put("engine", setting{value: c.PDP.Engine + " at " + c.PDP.URL + ", which sees every call and can allow sensitive ones"})
	} else if c.PDP.Engine == "cedar" {
		put("engine", setting{value: fmt.Sprintf("cedar (text %.4x), which can allow sensitive calls", sha256.Sum256([]byte(c.PDP.Text)))})
	}
	put("the engine's token", setting{value: c.PDP.TokenFile, safeToDrop: true})
	for _, tier := range c.Envelope.ForceApproval {
		restrict(string(tier)+" tools (forceApproval)", "always ask")
	}
	for pattern, tier := range c.Envelope.TierFloors {
		restrict(pattern+" (floor "+string(tier)+")", "floored")
	}
	for _, pattern := range c.Envelope.DenyTools {
		restrict(pattern+" (denyTools)", "denied")
	}
	if ceiling := c.Envelope.GrantCeiling; ceiling != "" {
		restrict("grants above "+string(ceiling), "refused")
	}
	return all
}

// Loosens returns one line for each change that may loosen the policy if the current files were trusted.
// When in doubt, it lists the change.
func (p Policy) Loosens() (lines []string) {
	if !p.Empty() && p.AsTrusted().Empty() {
		lines = []string{"EVERY call to a wrapped server: runs without asking, as no config is left"}
	}
	// Writing out a default changes nothing, unless it overrides the personal config.
	defaults := map[string]string{"unknown tools": string(config.Sensitive), "destructive-looking tools": string(config.Critical)}
	lines = append(lines, p.Personal.loosens(defaults)...)
	for key := range settings(p.Personal.Current) {
		delete(defaults, key)
	}
	return append(lines, p.Project.loosens(defaults)...)
}

func (l Layer) loosens(defaults map[string]string) (lines []string) {
	before, after := settings(l.Trusted), settings(l.Current)
	for key, tier := range defaults {
		if _, said := before[key]; !said && after[key].value == tier {
			delete(after, key)
		}
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		old, now := before[key], after[key]
		switch {
		case old.value == now.value, now.safeToAdd, old.safeToDrop:
		case old.value == "":
			lines = append(lines, key+": "+now.value)
		default:
			lines = append(lines, key+": "+cmp.Or(now.value, "dropped")+" (was "+old.value+")")
		}
	}
	return lines
}
