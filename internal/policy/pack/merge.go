package pack

import (
	"maps"
	"slices"
	"strings"

	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
)

// A TierChange is the effect of a pack on the tools of one pattern.
type TierChange struct {
	Pattern       string
	Before, After config.Tier
	// Note explains why After differs from the pack's tier, if it does.
	Note string
}

// Merge adds a pack to a draft of the personal or the project config, with its tiers raised to any floors.
// It returns the changes that take effect once the config is trusted.
func Merge(d *config.Draft, p config.Pack, server string, now policy.Policy, personal bool) ([]TierChange, error) {
	asked := p.Tiers
	p.Tiers = maps.Clone(p.Tiers)
	for pattern, tier := range asked {
		if floor := now.Floor(pattern); floor.Above(tier) {
			p.Tiers[pattern] = floor
		}
	}
	patterns := slices.AppendSeq(slices.Collect(maps.Keys(asked)), maps.Keys(d.Config.Packs[server].Tiers))
	if err := d.SetPack(server, p); err != nil {
		return nil, err
	}
	next := now
	if personal {
		next.Personal.Current = d.Config
	} else {
		next.Project.Current = d.Config
	}

	var changes []TierChange
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(patterns))) {
		tool := policy.Tool{Server: server, Name: strings.TrimPrefix(pattern, server+".")}
		c := TierChange{Pattern: pattern, Before: now.AsTrusted().Tier(tool), After: next.AsTrusted().Tier(tool)}
		switch {
		case asked[pattern] == "" && d.Config.IsKnoTrusts: // that format does not say which pack an entry came from
			continue
		case asked[pattern] == "":
			c.Note = "no longer in the pack"
		case p.Tiers[pattern] != asked[pattern]:
			c.Note = "the pack says " + string(asked[pattern]) + ", which is below the envelope's floor"
		case c.After != asked[pattern]:
			c.Note = "the pack says " + string(asked[pattern]) + ", but your own rule wins"
		}
		changes = append(changes, c)
	}
	return changes, nil
}
