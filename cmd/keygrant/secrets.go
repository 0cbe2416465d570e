package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/sys/control"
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
		whose, limits := cmp.Or(secret.OwnerLabel(), "shared"), cmp.Or(secret.Limits(), "-")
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

type showCmd struct {
	Name string `arg:"" name:"NAME" help:"The secret's name or address."`
	Env  string `placeholder:"NAME" help:"Show the one that this environment gets."`
}

func (showCmd) Help() string {
	return `The value appears in the dialog or the terminal where you approve. It is never written to standard output.`
}

func (c showCmd) Run(ctx context.Context, a *app) error {
	where := admin.Where{Env: c.Env, MustExist: true}
	meant, _, err := a.chooseSecret(ctx, c.Name, where)
	if err != nil {
		return err
	}
	return a.admin.Show(ctx, meant, where)
}

type renameCmd struct {
	Old string `arg:"" name:"NAME" help:"The secret."`
	New string `arg:"" name:"NEW" help:"Its new name. FILE/NEW also moves it to this project, and shared:NEW makes it shared."`
}

func (renameCmd) Help() string {
	return `It needs an approval. References in env files are updated, and still set the same variables.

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

type rmCmd struct {
	Names []string `arg:"" name:"NAME" help:"The secrets to remove. One approval covers them all."`
	Purge bool     `help:"Erase every value now, and do not keep it for 30 days. It also works on a secret that was removed before."`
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
