package main

import (
	"context"
	"errors"

	"keygrant/broker/admin"
)

type trustCmd struct {
	Server []string `placeholder:"NAME" help:"Also make this wrapped server's read-only tools routine, for as long as their definitions stay the same."`
}

func (trustCmd) Help() string {
	return "An agent can write a config, so one can only tighten until you trust it. " +
		"This shows what the personal config and this directory's would loosen, and asks."
}

func (c trustCmd) Run(ctx context.Context, a *app) error {
	err := a.apply(ctx, admin.Trust{Dir: ".", Servers: c.Server})
	if errors.Is(err, admin.ErrNothingToTrust) {
		note("%v", err)
		return nil
	}
	return noteSuccess(err, "trusted")
}
