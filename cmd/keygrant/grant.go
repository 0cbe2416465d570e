package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/policy/config"
)

type grantCmd struct {
	Tool     string   `required:"" placeholder:"PATTERN" help:"The tools to allow, such as write_*."`
	Server   string   `required:"" placeholder:"NAME" help:"The wrapped server."`
	Agent    string   `placeholder:"A" help:"Only for a client that gives this name. Any client can give any name."`
	Resource []string `sep:"none" placeholder:"ARG=PATTERN" help:"Only when this argument matches. It may be repeated."`
	TierCap  string   `enum:"routine,sensitive,critical" default:"sensitive" placeholder:"T" help:"The highest tier (default: ${default})."`
	Expires  string   `default:"8h" placeholder:"D" help:"How long it lasts, up to 30d (default: ${default})."`
}

func (grantCmd) Help() string {
	return `It needs an approval. keygrant status lists the grant, and keygrant revoke ends it. It never gives access to a secret.

Example:

	keygrant grant --server filesystem --tool write_file --resource 'path=/home/me/notes/*' --expires 2h`
}

func (c grantCmd) Run(ctx context.Context, a *app) error {
	life, err := parseDuration(c.Expires)
	if err != nil {
		return fmt.Errorf("--expires: %w", err)
	}
	g := admin.StandingGrant{
		Server: c.Server, Tool: c.Tool, Agent: c.Agent, TierCap: config.Tier(c.TierCap), Resources: map[string]string{},
	}
	for _, resource := range c.Resource {
		name, pattern, _ := strings.Cut(resource, "=")
		if name == "" || pattern == "" || g.Resources[name] != "" {
			return errors.New("--resource takes ARG=PATTERN, once for each argument")
		}
		g.Resources[name] = pattern
	}
	done, err := a.admin.Apply(ctx, admin.AddGrant{StandingGrant: g, Life: life, Dir: "."})
	return noteSuccess(err, "made %s; `keygrant revoke %[1]s` ends it", done.Grant)
}
