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
	"keygrant/secrets"
)

const longestGrant = 30 * 24 * time.Hour

// A StandingGrant lets matching calls to a wrapped server go without a prompt.
type StandingGrant = grant.Standing

// Grant makes a standing grant, after an approval, and returns its ID.
func (a *Admin) Grant(ctx context.Context, g StandingGrant, life time.Duration, dir string) (string, error) {
	g.ID, g.Tool = "grant-"+strings.ToLower(rand.Text()[:6]), strings.TrimPrefix(g.Tool, g.Server+".")
	if err := CheckServerName(g.Server); err != nil {
		return "", err
	}
	if life > longestGrant {
		return "", errors.New("a standing grant lasts at most 30 days")
	}
	if g.Tool == "" || len(g.String()) > approval.MaxSubject {
		return "", errors.New("a grant needs a tool pattern, and must fit in 2000 characters")
	}
	if err := a.SetUp(ctx); err != nil {
		return "", err
	}
	configs, err := a.Policy(ctx, dir)
	if err != nil {
		return "", err
	}
	if g.TierCap.Above(configs.Ceiling()) {
		return "", fmt.Errorf("adminEnvelope.grantCeiling allows no grant above %s", configs.Ceiling())
	}
	return g.ID, a.change(ctx, change{
		title: "keygrant grant",
		describe: func(*secrets.Catalog) (e effect, err error) {
			e.Question, e.Subject = "Let these calls run without asking?", g.String()
			e.Facts = []approval.Fact{{Label: "Allow covers", Text: "every such call, in any directory, for " + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(life.String())}}
			if g.TierCap == config.Critical {
				e.Warnings = []string{"It covers critical tools, which otherwise ask every time."}
			}
			e.records = []audit.Record{{Event: audit.Trust, Detail: "made " + g.ID + ": " + g.String()}}
			return e, nil
		},
		apply: func(d *secrets.Draft) error {
			live := a.grants.Standing(ctx, d.Before())
			for _, name := range d.Before().RecordNames(grant.StandingPrefix) {
				if !slices.ContainsFunc(live, func(other StandingGrant) bool { return grant.StandingPrefix+other.ID == name }) {
					d.RemoveRecord(name)
				}
			}
			g.Created = time.Now().UTC().Truncate(time.Second)
			g.Expires = g.Created.Add(life)
			return d.PutRecord(grant.StandingPrefix+g.ID, g, []byte(g.ID))
		},
	})
}

// CheckServerName returns the reason that a wrapped server cannot have this name, if there is one.
func CheckServerName(name string) error {
	if strings.EqualFold(name, policy.CommandServer) {
		return errors.New("exec is the policy's name for commands that use secrets: no server or standing grant can have it")
	}
	if !isName(name) || len(name) > 64 || strings.ContainsAny(name, "./") {
		return errors.New("a server's name is up to 64 letters, digits, _ and -")
	}
	return nil
}
