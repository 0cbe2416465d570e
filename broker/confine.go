package broker

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"keygrant/broker/internal/plan"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

// A levelCache holds the level for a home's commands, and for those under a pass, once each has been tested.
type levelCache struct {
	home             string
	commands, passes atomic.Pointer[confine.Level]
}

// forPlan returns the level that a plan is confined to, or "".
func (c *levelCache) forPlan(ctx context.Context, p *plan.Plan) (confine.Level, error) {
	isRequired := p.Confinement == plan.Required
	if !isRequired && (p.Confinement != plan.WherePossible || !confine.ForCommands) {
		return "", nil
	}
	level, err := c.load(ctx, &c.commands, confine.DetectAndRecord)
	if err == nil && isRequired && level == "" {
		err = errors.New("nothing ran, as it could not be confined like the program that asked for it")
	}
	return level, err
}

// hasNamespaces leaves an error to forPlan, which then refuses the command.
func (c *levelCache) hasNamespaces(ctx context.Context) bool {
	level, _ := c.forPlan(ctx, &plan.Plan{Confinement: plan.WherePossible})
	return level != ""
}

func (c *levelCache) forPasses(ctx context.Context) (confine.Level, error) {
	return c.load(ctx, &c.passes, confine.DetectForPasses)
}

func (c *levelCache) load(
	ctx context.Context, known *atomic.Pointer[confine.Level], test func(context.Context, string) (confine.Level, error),
) (confine.Level, error) {
	if level := known.Load(); level != nil {
		return *level, nil
	}
	level, err := test(ctx, c.home)
	if err == nil {
		known.Store(&level)
	}
	return level, err
}

// A confinement is what one process is kept from. The zero value keeps it from nothing.
type confinement struct {
	level confine.Level
	// passRoot is the project that it is kept to, if it runs under a pass.
	passRoot string
	// kept are other private directories that stay within its reach.
	kept []string
}

// apply returns the process, confined. It keeps files, the directory of its own file secrets.
func (c confinement) apply(process run.Command, home, files string) run.Command {
	if c.level == "" {
		return process
	}
	own, _ := os.Getwd()
	spec := confine.NewSpec(c.level, home, own, process.Dir)
	if c.passRoot != "" {
		spec.ForPass(c.passRoot)
	}
	spec.Keep(c.kept...)
	if files != "" {
		spec.Keep(files)
	}
	process.Spec = spec
	process.Confine, process.Env = spec.Apply, confine.WithoutSessions(process.Env)
	return process
}
