package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/secrets/varname"
)

// shellKey is listed in run.GivenVariable if the secrets were given to a shell. It counts as a file's key,
// so that a command with an approval of its own does not inherit it.
const shellKey = "/shell"

// An Interactive is what a plan adds for a person's shell.
type Interactive struct {
	// Env is its environment.
	Env string
	// Unset are the project's variables that only a served file could give. Withheld are those that are for production.
	Unset, Withheld []string
	layers          *layers.Layers
}

// finishShell completes the plan for a shell, once its secrets are bound. bindErr is how that ended.
func (c *chooser) finishShell(bindErr error) error {
	s := &Interactive{Env: c.layers.ShellEnv(), Withheld: c.withheld, layers: c.layers}
	if varname.IsProduction(s.Env) && !c.asksForProduction() {
		return fmt.Errorf("this shell would be for %s, which you must ask for by name: give --env %[1]s, or another --env", s.Env)
	}
	if GetsNothing(bindErr) && s.Withheld != nil {
		return fmt.Errorf("a shell gets the production secret %s only with --env production", s.Withheld[0])
	}
	if bindErr != nil {
		return bindErr
	}
	for _, variable := range c.layers.Referenced() {
		_, isSet := c.Environ[variable]
		isBound := slices.ContainsFunc(c.Bindings, func(b Binding) bool { return b.Var == variable })
		isAccountedFor := isSet || isBound || slices.Contains(s.Withheld, variable)
		if !isAccountedFor && c.query.wantsFiles() {
			s.Unset = append(s.Unset, variable)
		}
	}
	c.Interactive, c.Place.Env = s, s.Env
	project := cmp.Or(c.Catalog.Projects()[c.Place.Project.ID].Name, filepath.Base(c.Dir))
	// A shell's prompt may expand the variable, and a directory's name may hold anything.
	label := strings.Map(func(r rune) rune {
		if varname.IsPart(r) || strings.ContainsRune("-.:", r) {
			return r
		}
		return '_'
	}, project+":"+s.Env)
	c.Command.Env = append(slices.Clip(c.Command.Env), run.ShellVariable+"="+label)
	return nil
}

func (c *chooser) asksForProduction() bool { return varname.IsProduction(c.query.choice.Env) }

// CheckProcess returns an error if a process in the shell is for another environment, and so has the wrong values.
func (p *Plan) CheckProcess(args, env []string) error {
	environ := Variables(env)
	if environ[run.ShellVariable] == "" { // an exec or an agent's shell has chosen its variables
		return nil
	}
	// The approval has overruled what the shell itself started with.
	maps.DeleteFunc(environ, func(name, value string) bool { return p.Environ[name] == value })
	other, variable := p.Interactive.layers.Conflict(args, environ)
	if other == "" {
		return nil
	}
	const text = "stopped %.40s: it is for %s, and this shell has the %s of %s. Put `keygrant exec --` before your command"
	return fmt.Errorf(text, filepath.Base(layers.WithoutInterpreter(args)[0]), other, variable, p.Interactive.Env)
}

// chooseInShell plans an exec that is started in a shell. If the shell's variables are all that it needs, it needs no approval.
// Otherwise it is planned without the shell's project secrets, which would win over its served files.
func (p *Plan) chooseInShell(ctx context.Context, outer given) error {
	inside := *p
	inside.query.inShell = true
	if err := inside.chooseForCommand(ctx, outer); errors.Is(err, ErrNothingToRelease) && inside.Dropped == "" {
		*p = inside
		return err
	}
	for variable, tag := range outer.secrets {
		if strings.HasPrefix(tag, "+") {
			delete(outer.secrets, variable)
			delete(p.Environ, variable)
			p.Command.Env = without(p.Command.Env, variable)
		}
	}
	return p.chooseForCommand(ctx, outer)
}
