package main

import (
	"context"
	"slices"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/sys/control"
)

type rmCmd struct {
	Names []string `arg:"" name:"NAME" help:"The secrets to remove. It takes one approval."`
}

func (c rmCmd) Run(ctx context.Context, a *app) error {
	done, err := a.admin.Apply(ctx, admin.Remove{Addresses: c.Names, Configs: a.agentConfigs()})
	if err != nil {
		return err
	}
	note("removed %s", approval.Line(strings.Join(done.Removed, ", ")))
	for _, place := range done.Referrers {
		note("warning: %s still has a reference, which stops commands until you delete it", approval.Line(place))
	}
	noteHolding(done.Holding, func(s control.Held) bool { return slices.Contains(done.Removed, s.Label) })
	return nil
}

func (a *app) agentConfigs() []string {
	m, err := a.machine()
	if err != nil {
		return nil
	}
	return m.ConfigFiles()
}
