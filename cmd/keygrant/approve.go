package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
)

type approveCmd struct {
	ID string `arg:"" optional:"" name:"ID" help:"The request's id, or its start. Without it, you pick from a list."`
}

func (approveCmd) Help() string {
	return "It asks in a dialog. If there is no display, it asks for the passphrase at this terminal. " +
		"The waiting process gets only the values that you approve."
}

func (c approveCmd) Run(ctx context.Context, a *app) error {
	status, err := a.supervisor.Status(ctx)
	if err != nil {
		return err
	}
	var pids []int
	var ids, lines []string
	for _, p := range status.Processes {
		for _, w := range p.Waiting {
			if strings.HasPrefix(w.ID, c.ID) {
				pids = append(pids, p.PID)
				ids = append(ids, w.ID)
				lines = append(lines, fmt.Sprintf("%s  %s  %s", w.ID, formatDuration(time.Since(w.Since)), audit.Clip(w.Command, 50)))
			}
		}
	}
	if len(ids) == 0 && c.ID != "" {
		return errors.New("no waiting request has that id")
	} else if len(ids) == 0 {
		return errors.New("no request is waiting")
	}
	n, err := pickOne(ctx, "Waiting requests:", lines, "keygrant approve ID")
	if err != nil {
		return err
	}
	ending, err := a.supervisor.Approve(ctx, pids[n], ids[n])
	if err != nil {
		return err
	}
	noteLine(ending.Text)
	if ending.State != approval.Allowed && ending.State != approval.Pending {
		return exitStatus(1)
	}
	return nil
}

type unlockCmd struct {
	PID int `arg:"" optional:"" name:"PID" help:"The server's process id. Without it, you pick from a list."`
}

func (unlockCmd) Help() string {
	return "You cannot type the passphrase on a phone, so unlock a server before you leave the computer. " +
		"Each request still needs an approval. `keygrant revoke --all` locks it again."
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
