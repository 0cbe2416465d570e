// Package config reads, validates and edits policy files, in the format of KnoTrust's guide or of the KnoTrust program.
// It decides nothing: package policy does that.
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

// Strictness returns a number that is higher for a stricter tier, and lowest for the empty Tier.
func (t Tier) Strictness() int { return slices.Index(tiers, t) }

// Above reports whether t is stricter than other.
func (t Tier) Above(other Tier) bool { return t.Strictness() > other.Strictness() }

// A Config is one policy file. A trust record stores its JSON form.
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
	// Annotated holds the tiers that KnoTrust took from servers' own annotations. Any pack overrides them.
	Annotated map[string]Tier `json:"annotated,omitempty"`
	// Allow holds the exact names of the sensitive tools that KnoTrust's explicitAllow lets run without a prompt.
	Allow    []string   `json:"explicitAllow,omitempty"`
	FailOpen []FailOpen `json:"failOpen,omitempty"`
	Approval Approval   `json:"approval,omitzero"`
	PDP      PDP        `json:"pdp,omitzero"`
	Envelope Envelope   `json:"adminEnvelope,omitzero"`

	// IsKnoTrusts is set if the file is in the format of the KnoTrust program.
	// Ignored lists the parts of the file that keygrant does not use.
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

// FailOpen names routine tools that may run when the store or the engine cannot be reached.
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

// PDP configures the policy decision point: the engine that is asked about each call.
type PDP struct {
	Engine    string `json:"engine,omitempty"`
	URL       string `json:"url,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
	TimeoutMs int    `json:"timeoutMs,omitempty"`
	// Policy names a Cedar file, and Text is its content.
	Policy string `json:"policy,omitempty"`
	Text   string `json:"text,omitempty"`
}

// IsExternal reports whether the engine is another program, to which each call is sent.
func (p PDP) IsExternal() bool { return p.Engine == "opa" || p.Engine == "authzen_http" }

// An Envelope holds limits that no other setting in any config can loosen.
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

// setDigest hashes the config as it would be read back from a trust record, where an empty list is the same as none.
func (c *Config) setDigest() {
	var stored plainConfig
	data, _ := json.Marshal(c) // it is plain data
	_ = json.Unmarshal(data, &stored)
	data, _ = json.Marshal(stored)
	c.digest = sha256.Sum256(data)
}

// Same reports whether two configs have the same settings. Either may be nil. Comments and layout do not count.
func Same(a, b *Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.digest == b.digest
}
