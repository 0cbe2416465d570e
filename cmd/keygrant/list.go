package main

import (
	"cmp"
	"context"
)

type listCmd struct {
	All  bool `help:"List other projects' secrets too."`
	JSON bool `help:"Print JSON."`
}

func (c listCmd) Run(ctx context.Context, a *app) error {
	if err := a.supervisor.ProbeLost(ctx); err != nil {
		defer noteLine("warning: " + err.Error())
	}
	list, others, err := a.admin.List(".", c.All)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(list)
	case len(list)+others == 0:
		note("no secrets are stored: add one with `keygrant set NAME`")
	}
	rows := [][]string{{"NAME", "BELONGS TO", "LAST USED", "RESTRICTIONS", "DESCRIPTION"}}
	for _, secret := range list {
		whose, limits := cmp.Or(secret.Whose(), "shared"), cmp.Or(secret.Limits(), "-")
		rows = append(rows, []string{secret.Name, whose, ago(secret.LastUsed), limits, secret.Description})
	}
	if len(list) > 0 {
		printTable("", rows)
	}
	if hint := a.admin.AttachHint("."); hint != "" {
		noteLine(hint)
	} else if others > 0 {
		note("other projects have %s: see `keygrant list --all`", count(others, "secret"))
	}
	return nil
}
