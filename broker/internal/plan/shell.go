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

	"keygrant/internal/deliver/clients"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/secrets/varname"
)

// shellKey is listed in run.GivenVariable if the secrets were given to a shell. It counts as a file key, so that a command
// with its own approval does not inherit it.
const shellKey = "/shell"

// An Interactive holds the parts of a plan that only a person's shell has.
type Interactive struct {
	// Env is its environment.
	Env string
	// Unset are the project's variables that only a served file could give. Withheld are those that are for production.
	Unset, Withheld []string
	layers          *layers.Layers
}

// finishShell completes the plan for a shell. bindErr is the result of binding its secrets.
func (c *chooser) finishShell(bindErr error) error {
	s := &Interactive{Env: c.layers.ShellEnv(), Withheld: c.withheld, layers: c.layers}
	if varname.IsProduction(s.Env) && !c.asksForProduction() {
		return fmt.Errorf("this shell would be for %s: give --env %[1]s to confirm that, or choose another environment with --env", s.Env)
	}
	if GetsNothing(bindErr) && s.Withheld != nil {
		return fmt.Errorf("a shell gets the production secret %s only with --env production", s.Withheld[0])
	}
	if bindErr != nil {
		return bindErr
	}
	for _, variable := range c.layers.Referenced() {
		_, isSet := c.Environ[variable]
		isAccountedFor := isSet || c.Binds(variable) || slices.Contains(s.Withheld, variable)
		if !isAccountedFor && c.query.wantsFiles() {
			s.Unset = append(s.Unset, variable)
		}
	}
	c.Interactive, c.Place.Env = s, s.Env
	project := cmp.Or(c.Catalog.Projects()[c.Place.Project.ID].Name, filepath.Base(c.Dir))
	// A shell's prompt may expand this variable, and a directory's name may contain any character.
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
	if environ[run.ShellVariable] == "" { // an exec or an agent's shell chose this process's variables
		return nil
	}
	// Ignore the variables that the shell started with, because the approved environment overrides them.
	maps.DeleteFunc(environ, func(name, value string) bool { return p.Environ[name] == value })
	other, variable := p.Interactive.layers.Conflict(args, environ)
	if other == "" {
		return nil
	}
	const text = "stopped %.40s: it is for %s, and this shell has the %s of %s. Put `keygrant exec --` before your command"
	return fmt.Errorf(text, filepath.Base(layers.WithoutInterpreter(args)[0]), other, variable, p.Interactive.Env)
}

// chooseInShell plans an exec that is started in a shell. If the shell already has all that it needs, it needs no
// approval. Otherwise it is planned without the shell's project secrets, because those variables would win over its served
// files.
func (p *Plan) chooseInShell(ctx context.Context, outer outerCommand) error {
	inside := *p
	inside.query.inShell = true
	if err := inside.chooseForCommand(ctx, outer); errors.Is(err, ErrNothingToRelease) && inside.Dropped == "" {
		*p = inside
		return err
	}
	for variable, tag := range outer.secrets {
		if strings.HasPrefix(tag, "+") {
			delete(outer.secrets, variable)
			p.resetVariable(variable, "")
		}
	}
	// The prompt would warn of these. Anybody can forge the record of them, so they are removed and not merely left unmentioned.
	for variable, before := range clients.UnusedProxyVariables(p.Environ, p.args) {
		p.resetVariable(variable, before)
	}
	return p.chooseForCommand(ctx, outer)
}

// resetVariable changes what the command inherits. An empty value unsets the variable.
func (p *Plan) resetVariable(variable, value string) {
	delete(p.Environ, variable)
	p.Command.Env = without(p.Command.Env, variable)
	if value != "" {
		p.Environ[variable] = value
		p.Command.Env = append(p.Command.Env, variable+"="+value)
	}
}
