package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"keygrant/broker"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
)

// execInside is exec in confined code. Only the keygrant outside can see the store, so that one is asked.
func (a *app) execInside(ctx context.Context, r broker.ExecRequest) error {
	reply, err := relay.Call(a.role, relay.Request{
		Command: r.Args, Env: r.Env, Names: r.Names, All: r.All, Raw: r.Raw, NoRedact: r.NoRedact, Unconfined: r.Unconfined,
		Environment: r.Choice.Env, EnvFiles: r.Choice.Files, Piped: r.Piped,
	})
	if errors.Is(err, relay.ErrNone) {
		return finishExec(a.broker.ExecInside(ctx, r))
	}
	if !reply.RunInside {
		return cmp.Or(err, error(exitStatus(reply.Status)))
	}
	path, err := run.Find(r.Args[0], ".", os.Getenv("PATH"))
	if err != nil {
		return err
	}
	wait, err := r.Launcher.Start(ctx, run.Command{Path: path, Args: r.Args, Env: reply.Env}, nil)
	if err != nil {
		return err
	}
	return finish(wait())
}

// execForConfined is the other end of execInside. What it is sent describes the command, and sets nothing of this process.
func (a *app) execForConfined(ctx context.Context) error {
	asked := a.relayed.Request
	r := broker.ExecRequest{
		Args: asked.Command, Dir: asked.Dir, Env: asked.Env, Names: asked.Names, All: asked.All, Raw: asked.Raw,
		Choice: layers.Choice{Env: asked.Environment, Files: asked.EnvFiles}, Piped: asked.Piped,
		NoRedact: asked.NoRedact, Unconfined: asked.Unconfined, Nested: true, Kept: a.relayed.Kept,
		Launcher: run.Attached{Requester: a.relayed.Requester}, Caller: execCaller,
	}
	if r.Unconfined {
		r.Env = confine.Unconfine(r.Env, a.environ, relay.Variable, "BROWSER")
	}
	if err := a.broker.OfferAttach(ctx, r, r.Dir, r.Caller); err != nil {
		return explainRun(err)
	}
	exit, err := a.broker.Exec(ctx, r)
	if inside, ok := errors.AsType[*broker.RunInsideError](err); ok {
		a.relayed.Reply = relay.Reply{RunInside: true, Env: inside.Env}
		return nil
	}
	return finishExec(exit, err)
}
