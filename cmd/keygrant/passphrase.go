package main

import (
	"context"

	"keygrant/broker/admin"
)

type passphraseCmd struct {
	Set    passphraseSetCmd    `cmd:"" help:"Set or change the passphrase. You type it in the prompt."`
	Remove passphraseRemoveCmd `cmd:"" help:"Remove the passphrase."`
}

func (passphraseCmd) Help() string {
	return "With a passphrase, no program can open the store without you, " +
		"and a faked click on Allow works only for a server that you have unlocked. " +
		"You type it for every change and every exec, and once for each MCP server."
}

type passphraseSetCmd struct{}

func (passphraseSetCmd) Run(ctx context.Context, a *app) error {
	return noteSuccess(a.apply(ctx, admin.SetPassphrase{}), "the passphrase is set")
}

type passphraseRemoveCmd struct{}

func (passphraseRemoveCmd) Run(ctx context.Context, a *app) error {
	return noteSuccess(a.apply(ctx, admin.RemovePassphrase{}), "the passphrase is removed")
}
