package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"

	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/internal/sys/desktop"
	"keygrant/internal/sys/disk"
)

type confineCmd struct{}

func (confineCmd) Help() string {
	return `The program follows --. It and all that it starts cannot reach keygrant's home, the desktop or other processes. ` +
		`Its keygrant mcp and wrap still work, as they run outside. It has no clipboard, keyring or browser, so sign in first.

Example:

	keygrant confine -- gemini`
}

func (confineCmd) Run(ctx context.Context, a *app) error {
	if len(a.command) == 0 {
		return errors.New("put the program after --, as in `keygrant confine -- gemini`")
	}
	dir, err := disk.RealDir(".")
	if err != nil {
		return err
	}
	path, err := run.Find(a.command[0], dir, os.Getenv("PATH"))
	if err != nil {
		return err
	}
	level, err := confine.Assured(ctx, a.broker.Home)
	if err != nil || level == "" {
		return cmp.Or(err, errors.New("nothing ran, as this system offers no way to confine it: see `keygrant doctor`"))
	} else if level != confine.Namespaces {
		note("confinement is %s", level.Describe())
	}
	// The relay outlasts a Ctrl-C, which the agent may only take as a key.
	address, err := relay.Listen(context.WithoutCancel(ctx), relay.Outside{Home: a.broker.Home, AgentDir: dir, Env: a.environ})
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: path, Args: a.command, Env: append(a.environ, relay.Variable+"="+address)}
	status, err := confine.For(level, a.broker.Home, dir).Run(cmd)
	return cmp.Or(err, error(exitStatus(status)))
}

// viaRelay has a server run outside the confinement that this process is in.
func viaRelay(ctx context.Context, request relay.Request) (err error) {
	address := desktop.Inherited(relay.Variable)
	if address == "" {
		return confine.ErrInside
	}
	if request.Dir, err = os.Getwd(); err != nil {
		return err
	}
	status, err := relay.Call(ctx, address, request)
	return cmp.Or(err, error(exitStatus(status)))
}
