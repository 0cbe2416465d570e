package grant

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// StandingPrefix begins the name of a standing grant's record. The grant's ID follows it.
const StandingPrefix = "grant:"

// A Standing grant allows matching calls to a wrapped server without a prompt.
//
// It is a trust record with a private part whose content is not used. Revoking deletes that part. That needs no
// passphrase, and editing a file cannot undo it.
type Standing struct {
	ID     string `json:"id"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Agent  string `json:"agent,omitempty"`
	// Resources holds a pattern for each argument that is restricted.
	Resources map[string]string `json:"resources,omitempty"`
	TierCap   config.Tier       `json:"tierCap"`
	Created   time.Time         `json:"created"`
	Expires   time.Time         `json:"expires"`
}

func (g Standing) String() string {
	text := g.Server + "." + g.Tool + ", up to " + string(g.TierCap)
	for _, name := range slices.Sorted(maps.Keys(g.Resources)) {
		text += fmt.Sprintf(", where %s matches %q", name, g.Resources[name])
	}
	if g.Agent != "" {
		text += fmt.Sprintf(", for a client that calls itself %q", g.Agent)
	}
	return text
}

func (g Standing) covers(call *Call) bool {
	if g.Agent != "" && g.Agent != call.Client {
		return false
	}
	if g.Server != call.Server || !policy.Matches(g.Tool, call.Name) || call.Decision.Tier.Above(g.TierCap) {
		return false
	}
	var arguments map[string]json.RawMessage
	_ = json.Unmarshal(call.Arguments, &arguments) // with none, no resource matches
	for name, pattern := range g.Resources {
		var values []json.RawMessage
		if json.Unmarshal(arguments[name], &values) != nil {
			values = []json.RawMessage{arguments[name]}
		}
		if len(values) == 0 || slices.ContainsFunc(values, func(value json.RawMessage) bool { return !resourceMatches(pattern, value) }) {
			return false
		}
	}
	return true
}

// resourceMatches reports whether an argument matches a pattern. A value with a .. element never does, so that /project/*
// cannot reach /etc.
func resourceMatches(pattern string, value json.RawMessage) bool {
	text := string(value)
	if text == "" || text == "null" || strings.ContainsAny(text[:1], "[{") {
		return false
	}
	if text[0] == '"' && json.Unmarshal(value, &text) != nil {
		return false
	}
	climbs, _ := regexp.MatchString(`(?i)(^|[/\\]|%2f|%5c)(\.|%2e){2}($|[/\\]|%2f|%5c)`, text)
	return !climbs && policy.Glob(pattern, text)
}

// RecordedStanding returns the standing grants in c, including expired and revoked ones.
func RecordedStanding(c *secrets.Catalog) (list []Standing) {
	for _, name := range c.RecordNames(StandingPrefix) {
		var g Standing
		if c.Record(name, &g) && name == StandingPrefix+g.ID {
			list = append(list, g)
		}
	}
	return list
}

// Standing returns the standing grants that are in force.
func (t *Table) Standing(ctx context.Context, c *secrets.Catalog) []Standing {
	return t.standing(ctx, c, func(Standing) bool { return true })
}

func (t *Table) standing(ctx context.Context, c *secrets.Catalog, wanted func(Standing) bool) []Standing {
	live, now := []Standing{}, time.Now()
	for _, g := range RecordedStanding(c) {
		isCurrent := now.Before(g.Expires) && !now.Before(g.Created)
		if isCurrent && wanted(g) && t.store.IsRecordValid(ctx, c, StandingPrefix+g.ID) {
			live = append(live, g)
		}
	}
	return live
}

// RevokeStanding ends the standing grants that r matches, and returns how many were in force.
func (t *Table) RevokeStanding(ctx context.Context, r control.Revocation) (voided int, err error) {
	c, err := t.store.Catalog()
	if err != nil {
		return 0, err
	}
	for _, g := range RecordedStanding(c) {
		named := func(target string) bool {
			return target == g.ID || target == g.Server || policy.Matches(g.Server+"."+g.Tool, target)
		}
		if !r.All && !slices.ContainsFunc(r.Secrets, named) {
			continue
		}
		held := t.store.IsRecordValid(ctx, c, StandingPrefix+g.ID) && time.Now().Before(g.Expires)
		if err := t.store.VoidRecord(ctx, c, StandingPrefix+g.ID); err != nil {
			return voided, fmt.Errorf("could not revoke the standing grant %s: %w", g.ID, err)
		}
		if held {
			voided++
		}
	}
	return voided, nil
}
