package main

import (
	"context"

	"keygrant/broker/admin"
)

type renameCmd struct {
	Old string `arg:"" name:"NAME" help:"The secret."`
	New string `arg:"" name:"NEW" help:"Its new name. FILE/NEW also makes it this project's, and shared:NEW everybody's."`
}

func (renameCmd) Help() string {
	return `It takes an approval. References in env files follow it, and still set the same variables.

Examples:

	keygrant rename TOKEN GITHUB_TOKEN
	keygrant rename SHOP_DB_URL .env.production/DB_URL`
}

func (c renameCmd) Run(ctx context.Context, a *app) error {
	result, err := a.admin.Apply(ctx, admin.Rename{From: c.Old, To: c.New, Configs: a.agentConfigs()})
	if err != nil {
		return err
	}
	done := result.Renamed
	note("renamed %s to %s, and %s with it", done.From, done.To, count(len(done.Rewritten), "reference"))
	for _, config := range done.Left {
		note("warning: %s still has the old name: change it there", config)
	}
	return nil
}
