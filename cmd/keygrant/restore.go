package main

import (
	"context"
	"path/filepath"
	"strings"

	"keygrant/internal/approval"
)

type restoreCmd struct {
	File     string   `arg:"" name:"FILE" help:"A file from keygrant backup."`
	Identity []string `sep:"none" placeholder:"FILE" help:"The age or SSH private key that it was encrypted to (default: ~/.ssh/id_ed25519, ~/.ssh/id_rsa or sops's keys.txt)."`
}

func (restoreCmd) Help() string {
	return "Restore one project's backup in your clone of it. Secrets that are not in the backup stay, and so do newer ones. Replacing any takes an approval."
}

func (c restoreCmd) Run(ctx context.Context, a *app) error {
	file, err := filepath.Abs(c.File)
	if err != nil {
		return err
	}
	done, err := a.admin.Restore(ctx, file, ".", c.Identity)
	if err != nil {
		return err
	}
	note("restored %s; %d already matched", count(done.Written, "secret"), done.Same)
	if done.Newer != nil {
		note("kept the newer %s; to go back to the backup's, run this again", approval.Line(strings.Join(done.Newer, ", ")))
	}
	if len(done.Files) > 0 {
		note("added %s", approval.Line(strings.Join(done.Files, ", ")))
	}
	for _, line := range done.Hidden {
		note("warning: %s has a plain value, which wins over the secret until you delete that line", approval.Line(line))
	}
	return nil
}
