package policy

import (
	"fmt"
	"strings"
	"testing"

	"keygrant/internal/policy/config"
)

func parsed(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("c.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func trusted(c *config.Config) Layer { return Layer{c, c} }

func decision(t *testing.T, p Policy, tool Tool) string {
	t.Helper()
	d := p.Decide(t.Context(), Call{Tool: tool})
	return strings.TrimSuffix(fmt.Sprint(d.Tier, " ", d.Action, map[bool]string{true: " grant"}[d.Grant]), " ")
}

func named(name string) Tool {
	server, tool, _ := strings.Cut(name, ".")
	return Tool{Server: server, Name: tool}
}

func TestTheFourSteps(t *testing.T) {
	p := Policy{Project: trusted(parsed(t, `
tiers:
  overrides: {"a.*": critical, "a.get_*": routine, a.get_key: critical, "a.x*": routine, "a.*y": critical, "b.over*": critical}
packs:
  b: {tiers: {b.override_me: routine, b.drop_cache: routine, b.peek: critical}}`))}
	for name, want := range map[string]string{
		"a.other": "critical ask", "a.get_x": "routine allow", "A.GET_KEY": "critical ask", "a.xy": "critical ask",
		"b.override_me": "critical ask", "b.drop_cache": "routine allow",
		"c.other": "sensitive ask grant", "c.deleteRepo": "critical ask", "c.DBDrop": "critical ask", "c.create-refund": "critical ask",
		"c.list_refunds": "sensitive ask grant", "c.dropdown": "sensitive ask grant", "exec.DELETE_KEY": "sensitive ask grant",
	} {
		if got := decision(t, p, named(name)); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	for tool, want := range map[Tool]config.Tier{
		{Server: "c", Name: "peek", ReadOnly: true}:                 config.Sensitive,
		{Server: "c", Name: "peek", ReadOnly: true, Accepted: true}: config.Routine,
		{Server: "b", Name: "peek", ReadOnly: true, Accepted: true}: config.Critical,
		{Server: "c", Name: "wipe", ReadOnly: true, Accepted: true}: config.Critical,
		{Server: "c", Name: "peek", Destructive: true}:              config.Critical,
	} {
		if got := p.Tier(tool); got != want {
			t.Errorf("%+v is %s, want %s", tool, got, want)
		}
	}
}

func TestLayersAndEnvelopes(t *testing.T) {
	loose := trusted(parsed(t, `tiers: {defaults: {unknownTool: routine}, overrides: {a.x: routine, a.y: sensitive}}`))
	for _, c := range []struct{ system, personal, tool, want string }{
		{"", `tiers: {overrides: {a.x: critical}}`, "a.x", "routine allow"},
		{"", `tiers: {overrides: {a.z: critical}}`, "a.z", "critical ask"},
		{"", "scope: org\ntiers: {overrides: {'a.*': critical}}", "a.x", "critical ask"},
		{"", `deny: ["a.?"]`, "a.x", "routine deny"},
		{`adminEnvelope: {tierFloors: {"a.*": sensitive, a.x: routine}}`, "", "a.x", "sensitive ask grant"},
		{`adminEnvelope: {denyTools: ["*.x"]}`, "", "a.x", "routine deny"},
		{`adminEnvelope: {forceApproval: [routine]}`, "", "a.x", "routine ask"},
		{`adminEnvelope: {forceApproval: [sensitive]}`, "", "exec.K", "sensitive ask"},
		{`adminEnvelope: {grantCeiling: routine}`, "", "a.y", "sensitive ask"},
	} {
		p := Policy{System: parsed(t, c.system), Personal: trusted(parsed(t, c.personal)), Project: loose}
		if got := decision(t, p, named(c.tool)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	// One untrusted file cannot cancel another's tightening.
	p := Policy{Personal: Layer{Current: parsed(t, `tiers: {overrides: {a.x: critical}}`)}, Project: Layer{Current: loose.Current}}
	if got := p.Tier(named("a.x")); got != config.Critical {
		t.Errorf("got %s", got)
	}
}

func TestAnUntrustedConfigCannotLoosenTheChannels(t *testing.T) {
	p := Policy{
		Personal: trusted(parsed(t, "approval: {channelOrder: [phone], timeoutSeconds: 60}")),
		Project:  Layer{Current: parsed(t, "approval: {channelOrder: [dialog], timeoutSeconds: 9000}")},
	}
	if order, wait := p.Channels(); fmt.Sprint(order, wait) != "[phone] 1m0s" {
		t.Errorf("got %v %v", order, wait)
	}
}

func TestAReplacedPatternHasNoSay(t *testing.T) {
	p := Policy{
		Personal: trusted(parsed(t, `tiers: {overrides: {"s.write*": critical}}`)),
		Project:  trusted(parsed(t, `tiers: {overrides: {"s.write*": routine, "s.*_file": sensitive}}`)),
	}
	for range 50 { // maps have no order
		if got := p.Tier(named("s.write_file")); got != config.Sensitive {
			t.Fatalf("got %s", got)
		}
	}
}

func TestTrustShowsWhatOnlyTheWholePolicyLoosens(t *testing.T) {
	defaults := parsed(t, "tiers: {defaults: {unknownTool: sensitive}}")
	for want, p := range map[string]Policy{
		"":                         {Project: Layer{Current: defaults}},
		"unknown tools: sensitive": {Personal: trusted(parsed(t, "tiers: {defaults: {unknownTool: critical}}")), Project: Layer{Current: defaults}},
		"EVERY call":               {Project: Layer{Trusted: parsed(t, "tiers: {overrides: {s.read: routine}}")}},
	} {
		if got := strings.Join(p.Loosens(), "\n"); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
