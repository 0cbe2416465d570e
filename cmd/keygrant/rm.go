package main

import (
	"context"
	"slices"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/sys/control"
)

type rmCmd struct {
	Names []string `arg:"" name:"NAME" help:"The secrets to remove. It takes one approval."`
	Purge bool     `help:"Keep nothing for 30 days: erase every value now, even of a secret that was removed before."`
}

func (c rmCmd) Run(ctx context.Context, a *app) error {
	done, err := a.admin.Apply(ctx, admin.Remove{Addresses: c.Names, Purge: c.Purge, Configs: a.agentConfigs()})
	if err != nil {
		return err
	}
	var labels []string
	for _, listed := range done.Removed {
		labels = append(labels, listed.Label())
	}
	if c.Purge {
		note("erased %s, with every earlier value", strings.Join(labels, ", "))
	} else {
		note("removed %s", strings.Join(labels, ", "))
		note("a removed value is kept for 30 days: `%s` brings it back, and `rm --purge` erases it",
			setCommand(done.Removed[0].Address, "--previous"))
	}
	for _, place := range done.Referrers {
		note("warning: %s still has a reference, which stops commands until you delete it", place)
	}
	noteHolding(done.Holding, func(s control.Held) bool { return slices.Contains(labels, s.Label) })
	return nil
}

func (a *app) agentConfigs() []string {
	m, err := a.machine()
	if err != nil {
		return nil
	}
	return m.ConfigFiles()
}
