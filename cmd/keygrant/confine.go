package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/internal/sys/disk"
)

type confineCmd struct{}

func (confineCmd) Help() string {
	return `The program follows --. The program and its child processes cannot reach keygrant's home, the desktop or other processes. ` +
		`It can still use keygrant mcp, wrap and exec, which run outside. It has no clipboard, keyring or browser, so sign in first.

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
	level, err := confine.DetectAndRecord(ctx, a.broker.Home)
	if err != nil || level == "" {
		return cmp.Or(err, errors.New("nothing ran, because this system has no way to confine a program: see `keygrant doctor`"))
	} else if level != confine.Namespaces {
		note("confinement is %s", level.Describe())
	}
	link, err := relay.Listen()
	if err != nil {
		return err
	}
	defer link.Close()
	go link.Serve(relay.Outside{Home: a.broker.Home, AgentDir: dir, Env: a.environ})
	spec := confine.NewSpec(level, a.broker.Home, dir)
	spec.Keep(link.Dir)
	env := confine.WithoutSessions(slices.Concat(a.environ, link.Env))
	wait, err := run.Attached{}.Start(ctx, run.Command{Path: path, Args: a.command, Env: env, Confine: spec.Apply}, nil)
	if err != nil {
		return err
	}
	return exitStatus(wait().Status)
}

// viaRelay runs a server outside this process's confinement.
func (a *app) viaRelay(request relay.Request) error {
	reply, err := relay.Call(a.role, request)
	if errors.Is(err, relay.ErrNone) {
		return confine.ErrInside
	}
	return cmp.Or(err, error(exitStatus(reply.Status)))
}
