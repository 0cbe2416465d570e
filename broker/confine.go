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

// A levelCache caches the tested confinement levels: one for ordinary commands, and one for commands under a pass.
type levelCache struct {
	home             string
	commands, passes atomic.Pointer[confine.Level]
}

// forPlan returns the confinement level for a plan, or "" if it runs unconfined.
func (c *levelCache) forPlan(ctx context.Context, p *plan.Plan) (confine.Level, error) {
	isRequired := p.Confinement == plan.Required
	if !isRequired && (p.Confinement != plan.WherePossible || !confine.ForCommands) {
		return "", nil
	}
	level, err := c.load(ctx, &c.commands, confine.DetectAndRecord)
	if err == nil && isRequired && level == "" {
		err = errors.New("nothing ran: a confined program asked for this command, and keygrant could not confine it too")
	}
	return level, err
}

// hasNamespaces reports whether confined commands get a mount namespace. It ignores errors, because decide calls forPlan
// later and refuses the command then.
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

// A confinement says how one process is confined. The zero value means unconfined.
type confinement struct {
	level confine.Level
	// passRoot is the project directory that it may write to, if it runs under a pass.
	passRoot string
	// kept are other private directories that it can still reach.
	kept []string
}

// apply returns the process with the confinement added. It can still reach files, the directory of its file secrets.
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
