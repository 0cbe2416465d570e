package main

import (
	"context"

	"keygrant/broker/admin"
)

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
