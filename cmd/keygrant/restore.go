package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"keygrant/broker/admin"
)

type restoreCmd struct {
	File     string   `arg:"" optional:"" name:"FILE" help:"A file from keygrant backup. With none, you are asked for the recovery key."`
	Identity []string `sep:"none" placeholder:"FILE" help:"The age or SSH private key that it was encrypted to (default: ~/.ssh/id_ed25519, ~/.ssh/id_rsa or sops's keys.txt)."`
}

func (restoreCmd) Help() string {
	return "Restore one project's backup in your clone of it. It adds what is missing, and leaves newer values in place."
}

func (c restoreCmd) Run(ctx context.Context, a *app) error {
	if c.File == "" {
		return c.recover(ctx, a)
	}
	file, err := filepath.Abs(c.File)
	if err != nil {
		return err
	}
	result, err := a.admin.Apply(ctx, admin.Restore{File: file, Keys: c.Identity})
	if err != nil {
		return err
	}
	done := result.Restored
	note("restored %s; %d already matched", count(result.Written, "secret"), done.Same)
	if done.Newer != nil {
		note("kept the newer %s; to go back to the backup's, run this again", strings.Join(done.Newer, ", "))
	}
	if len(done.Files) > 0 {
		note("added %s", strings.Join(done.Files, ", "))
	}
	for _, line := range done.Hidden {
		note("warning: %s has a plain value, which wins over the secret until you delete that line", line)
	}
	return nil
}

func (c restoreCmd) recover(ctx context.Context, a *app) error {
	if c.Identity != nil {
		return errors.New("--identity opens a backup: name its FILE")
	}
	done, err := a.admin.Recover(ctx)
	if err != nil {
		return err
	}
	if done.Needless {
		note("that is the right recovery key; nothing is lost, so nothing was changed")
		return nil
	}
	note("recovered %s; the recovery key stays in force", count(done.Secrets, "secret"))
	note("restart your agents; pair your phone and run `keygrant trust` again, if you had done so")
	if done.Damaged != nil {
		return errors.New("left out, as the recovery copy is damaged: " + strings.Join(done.Damaged, ", "))
	}
	return nil
}
