package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/grant"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

const longestGrant = 30 * 24 * time.Hour

// A StandingGrant lets matching calls to a wrapped server go without a prompt.
type StandingGrant = grant.Standing

// AddGrant is the Change that makes a standing grant, within the limits of Dir's policy.
type AddGrant struct {
	StandingGrant
	Life time.Duration
	Dir  string
}

func (g AddGrant) prepare(ctx context.Context, a *Admin, result *Result) (ch change, err error) {
	g.ID, g.Tool = "grant-"+strings.ToLower(rand.Text()[:6]), strings.TrimPrefix(g.Tool, g.Server+".")
	if err := CheckServerName(g.Server); err != nil {
		return ch, err
	}
	if g.Life > longestGrant {
		return ch, errors.New("a standing grant lasts at most 30 days")
	}
	if g.Tool == "" || len(g.String()) > approval.MaxSubject {
		return ch, errors.New("a grant needs a tool pattern, and must fit in 2000 characters")
	}
	dir, err := disk.RealDir(g.Dir)
	if err != nil {
		return ch, err
	}
	configs, err := a.gate.Policies.ForDir(ctx, dir)
	if err != nil {
		return ch, err
	}
	if g.TierCap.Above(configs.Ceiling()) {
		return ch, fmt.Errorf("adminEnvelope.grantCeiling allows no grant above %s", configs.Ceiling())
	}
	result.Grant = g.ID
	ch.title = "keygrant grant"
	ch.plan = func(c *secrets.Catalog) (edit, error) { return g.plan(c, a.gate.Grants.Standing(ctx, c)), nil }
	return ch, nil
}

// plan adds the grant's record, and drops the records of grants that have ended.
func (g AddGrant) plan(c *secrets.Catalog, live []StandingGrant) (e edit) {
	e.Question, e.Subject = "Let these calls run without asking?", g.String()
	life := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(g.Life.String())
	e.AddFact("Allow covers", "every such call, in any directory, for "+life)
	if g.TierCap == config.Critical {
		e.Warnings = []string{"It covers critical tools, which otherwise ask every time."}
	}
	e.addLog(audit.Trust, "made "+g.ID+": "+g.String())
	g.Created = currentSecond()
	g.Expires = g.Created.Add(g.Life)
	e.records = map[string]*record{grant.StandingPrefix + g.ID: {g.StandingGrant, []byte(g.ID)}}
	for _, name := range c.RecordNames(grant.StandingPrefix) {
		if !slices.ContainsFunc(live, func(other StandingGrant) bool { return grant.StandingPrefix+other.ID == name }) {
			e.records[name] = nil
		}
	}
	return e
}

// CheckServerName returns an error if a wrapped server cannot have this name.
func CheckServerName(name string) error {
	if strings.EqualFold(name, policy.CommandServer) {
		return errors.New("exec is the policy's name for commands that use secrets: no server or standing grant can have it")
	}
	if !grant.IsName(name) || len(name) > 64 || strings.ContainsAny(name, "./") {
		return errors.New("a server's name is up to 64 letters, digits, _ and -")
	}
	return nil
}
