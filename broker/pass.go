package broker

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/pass"
	"keygrant/internal/command/findings"
	"keygrant/internal/run/confine"
)

// forPass returns the command as package pass looks at it.
func (c *command) forPass() *pass.Command {
	return &pass.Command{
		Plan: c.plan, Policy: c.ruling,
		Report: func() findings.Report { return c.review().Report },
	}
}

// offerPass returns the pass that the command's prompt offers, or why it offers none.
func (c *command) offerPass(ctx context.Context) (*pass.Pass, error) {
	b := c.broker
	if err := b.gate.Grants.CheckPasses(c.forPass()); errors.Is(err, pass.ErrUnusual) {
		return nil, err
	}
	offer, err := pass.Offer(c.forPass())
	if err != nil {
		return nil, err
	}
	if err := c.markProject(ctx); err != nil {
		return nil, err
	}
	if b.passConfinement.Load() != nil {
		return offer, nil
	}
	level, err := confine.ForPasses(ctx, b.Home)
	if err != nil {
		return nil, fmt.Errorf("commands cannot be confined well enough: %w", err)
	}
	b.passConfinement.Store(&level)
	return offer, nil
}
