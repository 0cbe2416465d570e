package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"keygrant/secrets/varname"
)

// This file reads the format that the KnoTrust program writes, which differs from the format in its guide.

// anything is the shape of a field that keygrant ignores.
var anything = shape{ignored: true}

func byName(each shape) shape { return shape{kind: mapKind, each: &each} }

func knotrustShape() shape {
	names, flag := listOf("", shape{kind: textKind}), shape{kind: boolKind}
	tool := object("", map[string]shape{
		"tier": tier(""), "source": oneOf("", "annotation", "pack", "user"),
		"explicitAllow": flag, "explicitDeny": flag, "mapping": anything,
	}, "tier", "source")
	return object("", map[string]shape{
		"$schema": text(""), "version": {kind: numberKind, least: 1, most: 1}, "scope": oneOf("", "personal", "org"),
		"servers":         byName(object("", map[string]shape{"tools": byName(tool)})),
		"unknownToolTier": oneOf("", "sensitive", "critical"),
		"envelope": object("", map[string]shape{
			"denyTools": names, "forceApprovalTools": names, "forceApprovalTiers": listOf("", tier("")),
			"tierFloors": byName(tier("")), "grantCeiling": tier(""),
		}),
		"failOpen":               object("", map[string]shape{"routine": flag}),
		"approvalTimeoutSeconds": {kind: numberKind, least: 1, most: math.MaxInt32},
		"identity":               anything, "cacheTtlOverrides": anything, "telemetryExport": anything,
	})
}

func knotrustPackShape() shape {
	return object("", map[string]shape{
		"name": text(""), "version": text(""), "description": text(""), "server": text(""),
		"tools": byName(object("", map[string]shape{"tier": tier(""), "mapping": anything}, "tier")),
	}, "name", "tools")
}

type knotrustTool struct {
	Tier                        Tier
	Source                      string
	ExplicitAllow, ExplicitDeny bool
}

type knotrustConfig struct {
	Scope           string
	Servers         map[string]struct{ Tools map[string]knotrustTool }
	UnknownToolTier Tier
	Envelope        struct {
		DenyTools, ForceApprovalTools []string
		ForceApprovalTiers            []Tier
		TierFloors                    map[string]Tier
		GrantCeiling                  Tier
	}
	FailOpen               struct{ Routine bool }
	ApprovalTimeoutSeconds int
}

func parseKnoTrust(file string, root node) (*Config, error) {
	var k knotrustConfig
	ignored, err := decode(file, root, knotrustShape(), &k)
	if err != nil {
		return nil, err
	}
	c := &Config{File: file, Scope: k.Scope, IsKnoTrusts: true, Ignored: ignored, Packs: map[string]Pack{}, Annotated: map[string]Tier{}}
	c.Tiers.Defaults.UnknownTool, c.Tiers.Overrides = k.UnknownToolTier, map[string]Tier{}
	for _, server := range slices.Sorted(maps.Keys(k.Servers)) {
		tools := k.Servers[server].Tools
		// keygrant ignores case, so names that differ only in case all get the strictest of their tiers.
		strictest := map[string]Tier{}
		for name, tool := range tools {
			if tool.Tier.Above(strictest[strings.ToLower(name)]) {
				strictest[strings.ToLower(name)] = tool.Tier
			}
		}
		for _, name := range slices.Sorted(maps.Keys(tools)) {
			tool := tools[name]
			tool.Tier = strictest[strings.ToLower(name)]
			c.addTool(ServerName(server), name, tool)
		}
	}
	c.Envelope = Envelope{
		DenyTools: onAnyServer(k.Envelope.DenyTools...), ForceApprovalTools: onAnyServer(k.Envelope.ForceApprovalTools...),
		ForceApproval: k.Envelope.ForceApprovalTiers, GrantCeiling: k.Envelope.GrantCeiling, TierFloors: map[string]Tier{},
	}
	for name, floor := range k.Envelope.TierFloors {
		c.Envelope.TierFloors[onAnyServer(name)[0]] = floor
	}
	if k.FailOpen.Routine {
		c.FailOpen = []FailOpen{{Class: Routine, Tools: []string{"*"}}}
	}
	const day = 24 * 60 * 60
	c.Approval.TimeoutSeconds = min(k.ApprovalTimeoutSeconds, day)
	c.setDigest()
	return c, nil
}

// ServerName converts a server's key in another program's config to its name in a policy.
func ServerName(key string) string {
	return strings.Join(strings.FieldsFunc(key, func(r rune) bool { return !varname.IsPart(r) && r != '-' }), "-")
}

// onAnyServer turns an envelope's tool names, which have no server, into patterns.
func onAnyServer(tools ...string) (patterns []string) {
	for _, tool := range tools {
		patterns = append(patterns, "*."+tool)
	}
	return patterns
}

func (c *Config) addTool(server, tool string, t knotrustTool) {
	name := server + "." + tool
	switch {
	case strings.ContainsAny(tool, "*?"): // KnoTrust reads these literally, but here they would be wildcards
		c.Ignored = append(c.Ignored, fmt.Sprintf("the tool %.60q", name))
	case t.Source == "user":
		c.Tiers.Overrides[name] = t.Tier
		if t.ExplicitDeny {
			c.Deny = append(c.Deny, name)
		}
		if t.ExplicitAllow {
			c.Allow = append(c.Allow, name)
		}
	case t.Source == "annotation":
		c.Annotated[name] = t.Tier
	case c.Packs[server].Tiers == nil:
		c.Packs[server] = Pack{Tiers: map[string]Tier{name: t.Tier}}
	default:
		c.Packs[server].Tiers[name] = t.Tier
	}
	if t.Source != "user" && (t.ExplicitAllow || t.ExplicitDeny) {
		c.Ignored = append(c.Ignored, fmt.Sprintf("the explicit flag of %.60q, whose source is not user", name))
	}
}

// HasServer reports whether the config has a tier for any tool of a server.
func (c *Config) HasServer(server string) bool {
	_, hasPack := c.Packs[server]
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.Tiers.Overrides)), maps.Keys(c.Annotated))
	return hasPack || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, server+".") })
}

// parseKnoTrustPack parses a pack in KnoTrust's format. If the pack names no server, its patterns begin with a dot.
func parseKnoTrustPack(file string, root node) (Pack, error) {
	var k struct {
		Name, Version, Server string
		Tools                 map[string]knotrustTool
	}
	ignored, err := decode(file, root, knotrustPackShape(), &k)
	p := Pack{ID: k.Name, Version: k.Version, Ignored: ignored, Tiers: map[string]Tier{}}
	for name, tool := range k.Tools {
		if strings.ContainsAny(name, "*?") {
			err = cmp.Or(err, fmt.Errorf("%s: the tool %.60q has a wildcard, which a pack in this format cannot have", file, name))
		}
		p.Tiers[ServerName(k.Server)+"."+name] = tool.Tier
	}
	return p, err
}

// setKnoTrustPack writes a pack's tools one by one, as KnoTrust does, and leaves a user's own entries alone.
func (d *Draft) setKnoTrustPack(server string, pack Pack) error {
	for _, name := range slices.Sorted(maps.Keys(pack.Tiers)) {
		if strings.ContainsAny(name, "*?") {
			return fmt.Errorf("%s is in KnoTrust's own format, which has no patterns such as %q: add this pack with --personal",
				d.File, name)
		}
		if d.Config.Tiers.Overrides[name] != "" {
			continue
		}
		want, tiers := *d.Config, map[string]Tier{}
		maps.Copy(tiers, d.Config.Packs[server].Tiers)
		tiers[name] = pack.Tiers[name]
		want.Packs, want.Annotated = maps.Clone(want.Packs), maps.Clone(want.Annotated)
		want.Packs[server] = Pack{Tiers: tiers}
		delete(want.Annotated, name)
		path := []string{"servers", server, "tools", strings.TrimPrefix(name, server+".")}
		settings := []setting{{path, map[string]any{"tier": pack.Tiers[name], "source": "pack"}}}
		if d.Config.Annotated[name]+d.Config.Packs[server].Tiers[name] != "" { // keep the entry's mapping field
			settings = []setting{{append(slices.Clip(path), "tier"), pack.Tiers[name]}, {append(slices.Clip(path), "source"), "pack"}}
		}
		if err := d.set(want, settings...); err != nil {
			return err
		}
	}
	return nil
}
