package main

import (
	"cmp"
	"context"

	"keygrant/internal/approval"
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
		rows = append(rows, []string{secret.Name, cmp.Or(secret.Whose(), "shared"), ago(secret.LastUsed), cmp.Or(secret.Limits(), "-"), secret.Description})
	}
	if len(list) > 0 {
		printTable("", rows)
	}
	if hint := a.admin.AttachHint("."); hint != "" {
		note("%s", approval.Line(hint))
	} else if others > 0 {
		note("other projects have %s: see `keygrant list --all`", count(others, "secret"))
	}
	return nil
}
