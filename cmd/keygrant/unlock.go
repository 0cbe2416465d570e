package main

import (
	"context"
	"errors"
	"slices"

	"keygrant/internal/sys/control"
)

type unlockCmd struct {
	PID int `arg:"" optional:"" name:"PID" help:"The server's process. Needed only if several are locked and there is no terminal."`
}

func (unlockCmd) Help() string {
	return "A phone cannot supply the passphrase, so unlock a server before you walk away. " +
		"Each request still takes an approval. `keygrant revoke --all` locks it again."
}

func (c unlockCmd) Run(ctx context.Context, a *app) error {
	status, err := a.supervisor.Status(ctx)
	if err != nil {
		return err
	}
	if !status.Passphrase {
		return errors.New("this home has no passphrase, so nothing is locked")
	}
	servers := slices.DeleteFunc(status.Processes, func(p control.Process) bool {
		isOther := c.PID != 0 && p.PID != c.PID
		return isOther || !p.Server || p.Unlocked
	})
	if len(servers) == 0 {
		return errors.New("no such locked server is running (see `keygrant status`)")
	}
	var lines []string
	for _, server := range servers {
		lines = append(lines, describeProcess(server))
	}
	n, err := pickOne(ctx, "Locked servers:", lines, "keygrant unlock PID")
	if err != nil {
		return err
	}
	return noteSuccess(a.supervisor.Unlock(ctx, servers[n]), "process %d is unlocked", servers[n].PID)
}
