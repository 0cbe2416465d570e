package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/secrets"
)

const (
	maxHosts = 20
	maxRules = 50
)

// A HostBinding is a change to where a secret may be sent. A field that is not set leaves that restriction as it is.
type HostBinding struct {
	Hosts []string
	// CA is the text of a PEM file.
	CA              string
	Query, AllowRaw *bool
	Body, ReadOnly  *bool
	// Allow replaces the rules, and AllowAny drops them.
	Allow    []string
	AllowAny bool
	Unbind   bool
}

func (h HostBinding) apply(r secrets.Restrictions) (_ secrets.Restrictions, err error) {
	if h.Unbind {
		r.Hosts, r.CA, r.Query, r.AllowRaw = nil, "", false, false
		r.Body, r.Allow, r.ReadOnly = false, nil, false
	}
	if len(h.Hosts) > 0 {
		r.Hosts = make([]string, len(h.Hosts))
	}
	for i, host := range h.Hosts {
		if r.Hosts[i], err = httpproxy.ParseHost(host); err != nil {
			return r, err
		}
	}
	if h.CA != "" {
		if r.CA, err = httpproxy.ParseCA(h.CA); err != nil {
			return r, fmt.Errorf("--ca: %w", err)
		}
	}
	setIfGiven(&r.Query, h.Query)
	setIfGiven(&r.AllowRaw, h.AllowRaw)
	setIfGiven(&r.Body, h.Body)
	setIfGiven(&r.ReadOnly, h.ReadOnly)
	if h.AllowAny || len(h.Allow) > 0 {
		if r.Allow, err = parseRules(h.Allow, r.ReadOnly); err != nil {
			return r, fmt.Errorf("--allow: %w", err)
		}
	}
	widensBinding := r.CA != "" || r.Query || r.AllowRaw
	switch {
	case r.Hosts == nil && hasRequestRules(r):
		return r, errors.New("--allow, --read-only and --body are for a secret that is bound with --host")
	case len(r.Hosts) > maxHosts:
		return r, fmt.Errorf("a secret can be bound to at most %d hosts", maxHosts)
	case r.Hosts == nil && widensBinding:
		return r, errors.New("--ca, --query and --allow-raw are for a secret that is bound with --host")
	case r.Hosts != nil && r.File:
		return r, errors.New("a file is given to the command itself, so it cannot be bound to hosts")
	}
	return r, nil
}

// setIfGiven sets field to the flag's value, if the flag was given.
func setIfGiven(field, flag *bool) {
	if flag != nil {
		*field = *flag
	}
}

func hasRequestRules(r secrets.Restrictions) bool { return r.Body || r.ReadOnly || r.Allow != nil }

func parseRules(texts []string, readOnly bool) (rules []string, err error) {
	if len(texts) > maxRules {
		return nil, fmt.Errorf("a secret can have at most %d rules", maxRules)
	}
	for _, text := range texts {
		rule, err := limits.ParseRule(text)
		if err != nil {
			return nil, err
		}
		if readOnly && rule.OnlyWrites() {
			return nil, fmt.Errorf("a read-only key could never use '%s': "+
				"to allow it as well as every read, add --no-read-only --allow 'GET /*'", rule)
		}
		if !slices.Contains(rules, rule.String()) {
			rules = append(rules, rule.String())
		}
	}
	return rules, nil
}

// newRules returns the rules of now that may allow a request that before did not allow.
func newRules(before, now []string) []string {
	old, unreadable := limits.New(before, false)
	return slices.DeleteFunc(slices.Clone(now), func(text string) bool {
		rule, err := limits.ParseRule(text)
		return unreadable == nil && err == nil && old.Covers(rule)
	})
}

// loosenings returns a warning for each way in which storing s as entry would weaken or bypass the protection of a
// stored value.
func (s Secret) loosenings(c *secrets.Catalog, entry secrets.Entry) (ways []string) {
	old, _ := c.Entry(entry.ID())
	if how := loosening(old.Restrictions, entry.Restrictions); how != "" {
		ways = append(ways, how)
	}
	if old.IsProduction() && !entry.IsProduction() {
		ways = append(ways, "Prompts will no longer say that it is for production, and a pass may cover it.")
	}
	ways = append(ways, displaceWarning(s.displaced(c, entry))...)
	if entry.From == "" {
		return ways
	}
	// Storing a bound secret's reference under another name would bypass its binding.
	for _, other := range c.Entries() {
		if how := loosening(other.Restrictions, entry.Restrictions); other.From == entry.From && other.ID() != entry.ID() && how != "" {
			ways = append(ways, "It has the same value as "+other.Label()+". "+how)
		}
	}
	return ways
}

// loosening returns a warning if now lets a bound value go further than before did, and otherwise "".
func loosening(before, now secrets.Restrictions) string {
	var ways phrases
	added := slices.DeleteFunc(slices.Clone(now.Hosts), func(host string) bool { return slices.Contains(before.Hosts, host) })
	ways.add(now.Hosts == nil, "commands will get the value itself, for any host")
	ways.add(len(added) > 0, "it will also go to "+strings.Join(added, ", "))
	ways.add(now.CA != "" && now.CA != before.CA, "anyone who has the new CA's key can impersonate its hosts")
	ways.add(now.Query && !before.Query, "it may go into URLs, which get logged")
	ways.add(now.Body && !before.Body, "it may go into request bodies, which a host may store or publish")
	ways.add(now.Hosts != nil && before.ReadOnly && !now.ReadOnly, "it will no longer be read-only")
	losesRules := before.Allow != nil && now.Allow == nil
	ways.add(now.Hosts != nil && losesRules, "it will no longer be limited to "+strings.Join(before.Allow, ", "))
	rules := newRules(before.Allow, now.Allow)
	ways.add(len(rules) > 0, "it may also be used for "+strings.Join(rules, ", "))
	ways.add(now.AllowRaw && !before.AllowRaw, "a command may ask for the raw value")
	if before.Hosts == nil || ways == nil {
		return ""
	}
	return "This loosens its binding: " + strings.Join(ways, "; ") + "."
}

// phrases are the parts of a sentence.
type phrases []string

func (p *phrases) add(applies bool, phrase string) {
	if applies {
		*p = append(*p, phrase)
	}
}
