// Package config reads, checks and edits policy files, in the format of KnoTrust's guide or of its program. It decides
// nothing: package policy does that, from the configs that apply.
package config

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
)

// A Tier is how much care a tool needs. The empty Tier is unset.
type Tier string

// The tiers, the least strict first.
const (
	Routine   Tier = "routine"
	Sensitive Tier = "sensitive"
	Critical  Tier = "critical"
)

var tiers = []Tier{Routine, Sensitive, Critical}

// Strictness orders the tiers, with the empty Tier lowest.
func (t Tier) Strictness() int { return slices.Index(tiers, t) }

// Above reports whether t is stricter than other.
func (t Tier) Above(other Tier) bool { return t.Strictness() > other.Strictness() }

// A Config is one policy file. Its JSON form is what a trust record holds.
type Config struct {
	// File is where it was read from.
	File  string `json:"file"`
	Scope string `json:"scope,omitempty"`
	Tiers struct {
		Defaults struct {
			UnknownTool        Tier `json:"unknownTool,omitempty"`
			DestructiveLooking Tier `json:"destructiveLooking,omitempty"`
		} `json:"defaults,omitzero"`
		Overrides map[string]Tier `json:"overrides,omitempty"`
	} `json:"tiers,omitzero"`
	// Packs holds the packs that were merged in, by server.
	Packs map[string]Pack `json:"packs,omitempty"`
	Deny  []string        `json:"deny,omitempty"`
	// Annotated holds the tiers that KnoTrust took from servers' own annotations. Any pack outranks them.
	Annotated map[string]Tier `json:"annotated,omitempty"`
	// Allow names, letter for letter, the sensitive tools that KnoTrust's explicitAllow lets run unasked.
	Allow    []string   `json:"explicitAllow,omitempty"`
	FailOpen []FailOpen `json:"failOpen,omitempty"`
	Approval Approval   `json:"approval,omitzero"`
	PDP      PDP        `json:"pdp,omitzero"`
	Envelope Envelope   `json:"adminEnvelope,omitzero"`

	// IsKnoTrusts is set if the file is in the format of KnoTrust's program. Ignored names what it has that means nothing here.
	IsKnoTrusts bool     `json:"-"`
	Ignored     []string `json:"-"`
	digest      [32]byte
}

// A Pack is a set of tiers for one server.
type Pack struct {
	ID       string          `json:"id,omitempty"`
	Version  string          `json:"version,omitempty"`
	SignedBy string          `json:"signedBy,omitempty"`
	Tiers    map[string]Tier `json:"tiers"`
	Ignored  []string        `json:"-"`
}

// FailOpen names routine tools that may run when nothing can be consulted.
type FailOpen struct {
	Class Tier     `json:"class"`
	Tools []string `json:"tools"`
}

// Approval says where to ask, and for how long.
type Approval struct {
	ChannelOrder   []string `json:"channelOrder,omitempty"`
	TimeoutSeconds int      `json:"timeoutSeconds,omitempty"`
	// PassMinutes shortens a pass, or with 0 forbids one.
	PassMinutes *int `json:"passMinutes,omitempty"`
}

// PDP names the engine that has a say in each call.
type PDP struct {
	Engine    string `json:"engine,omitempty"`
	URL       string `json:"url,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
	TimeoutMs int    `json:"timeoutMs,omitempty"`
	// Policy names a Cedar file, and Text is its content.
	Policy string `json:"policy,omitempty"`
	Text   string `json:"text,omitempty"`
}

// Outside reports whether the engine is another program, to which each call is sent.
func (p PDP) Outside() bool { return p.Engine == "opa" || p.Engine == "authzen_http" }

// An Envelope holds limits that nothing else in any config can lift.
type Envelope struct {
	ForceApproval []Tier `json:"forceApproval,omitempty"`
	// ForceApprovalTools comes only from KnoTrust's own format.
	ForceApprovalTools []string        `json:"forceApprovalTools,omitempty"`
	TierFloors         map[string]Tier `json:"tierFloors,omitempty"`
	DenyTools          []string        `json:"denyTools,omitempty"`
	GrantCeiling       Tier            `json:"grantCeiling,omitempty"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Config) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*plainConfig)(c))
	c.setDigest()
	return err
}

// A plainConfig is a Config without its UnmarshalJSON.
type plainConfig Config

// setDigest goes by the config as it would come back from a trust record, where an empty list is the same as none.
func (c *Config) setDigest() {
	var stored plainConfig
	data, _ := json.Marshal(c) // it is plain data
	_ = json.Unmarshal(data, &stored)
	data, _ = json.Marshal(stored)
	c.digest = sha256.Sum256(data)
}

// Same reports whether two configs, either of which may be nil, mean the same.
// Comments and layout make no difference.
func Same(a, b *Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.digest == b.digest
}
