package broker

import (
	"context"
	"errors"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// SetDefaultEnv sets the default environment of the project in dir, after an approval.
func (b *Broker) SetDefaultEnv(ctx context.Context, dir, env string) error {
	dir, err := disk.RealDir(dir)
	if err != nil {
		return err
	}
	return b.gate.Store.WithRetry(func(catalog *secrets.Catalog) error {
		place := plan.At(catalog, dir)
		if len(place.Stored()) == 0 || place.IsCopy() {
			return errors.New("this directory has no secrets of its own: run `keygrant import` first")
		}
		if err := place.CheckEnv(dir, env); err != nil {
			return err
		}
		c := b.gate.NewConfirmation("set --env "+env, keeper.Use{Catalog: catalog}, "Use this environment for commands that name none?")
		c.Words.AddFact("Project", place.Project.Root)
		c.Words.AddFact("Environment", env)
		c.AddAsker()
		if err := b.gate.Confirm(ctx, c, audit.Record{Event: audit.Set, Dir: dir, Detail: "default environment: " + env}); err != nil {
			return err
		}
		seen := b.seen(catalog)
		seen.Remember(map[string]string{place.DefaultSubject(): env})
		if seen.State(place.DefaultSubject()) != env {
			return errors.New("the answer could not be saved in keygrant's home")
		}
		return nil
	})
}
