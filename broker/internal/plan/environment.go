package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/layers"
	"keygrant/secrets/varname"
)

// An Environment describes the project environment that a command runs in, for the prompt.
type Environment struct {
	// Names has several names only if the command's programs use different environments, or if the choice does not matter.
	Names []string
	// Overruled is set if the request replaces the environment that the command would have chosen. It describes that.
	Overruled string
	// Remembers describes the choice that an Allow will save, and Answers is what to save, by subject.
	Remembers string
	Answers   map[string]string
}

// DefaultSubject returns the key under which the project's default environment is saved.
func (p Place) DefaultSubject() string { return "default environment of " + p.Project.ID }

// CheckEnv returns an error if the project in dir has no such environment.
func (p Place) CheckEnv(dir, env string) error {
	return layers.CheckEnv(layers.Query{Dir: dir, Stored: p.Stored()}, env)
}

// chooseForCommand binds a command's secrets. If its env files are ambiguous, it uses the choice that a person approved
// for this command before.
func (p *Plan) chooseForCommand(ctx context.Context, outer outerCommand) error {
	named, err := parseNames(p.query.names)
	if err == nil {
		err = p.analyze(ctx)
	}
	if err != nil {
		return err
	}
	before, candidates := *p, map[string]candidate{}
	try := func(choice layers.Choice) (*chooser, error) {
		c := new(before).newChooser()
		c.outer, c.candidates, c.query.choice = outer, candidates, choice
		return c, c.choose(ctx, named)
	}
	subject := fmt.Sprintf("env files in %q of %q", p.Dir, p.commandTexts())
	chosen, remembered := p.query.choice, p.savedChoice(subject)
	c, err := try(chosen)
	*p = *c.Plan
	if chosen.Env == "" && chosen.Files == nil {
		if c.canSaveChoice(err) && json.Unmarshal([]byte(remembered), &chosen) == nil {
			if again, stale := try(chosen); stale == nil {
				*p, err = *again.Plan, nil
			}
		}
		return err
	}
	answer, _ := json.Marshal(chosen) // it is plain data
	isRisky := p.IsForProduction() || p.Environment.Overruled != ""
	isNew := len(p.query.piped) == 0 && string(answer) != remembered
	if err != nil || isRisky || !isNew {
		return err
	}
	// The choice is remembered only if the command would stop without it, which takes a second try to find out.
	if c, err := try(layers.Choice{}); c.canSaveChoice(err) {
		p.Environment.Remembers, p.Environment.Answers = chosen.Flags()+", for this command", map[string]string{subject: string(answer)}
	}
	return nil
}

// commandTexts returns the text of the command and of every call that it makes. A saved choice is keyed by them, so it
// stops applying when a script changes.
func (p *Plan) commandTexts() []string {
	words := []string{p.Text}
	for _, call := range p.Analysis.Calls {
		words = append(words, shell.JoinWords(call.Args).Text)
	}
	return words
}

// canSaveChoice reports whether err is an ambiguity that one saved choice resolves for every run.
func (c *chooser) canSaveChoice(err error) bool {
	_, isAmbiguous := errors.AsType[*layers.AmbiguousError](err)
	return isAmbiguous && !c.layers.Varies
}

func (p *Plan) savedChoice(subject string) string {
	if p.SavedChoice == nil {
		return ""
	}
	return p.SavedChoice(subject)
}

// defaultEnv returns the environment for a command that names none, or "" if there is no default.
func (c *chooser) defaultEnv() string {
	if c.outer.env != "" {
		return c.outer.env
	}
	if c.PassEnv != nil {
		if env := c.PassEnv(c.Place.Project.Root); env != "" {
			return env
		}
	}
	return c.savedChoice(c.Place.DefaultSubject())
}

// describeEnvironment sets the plan's Environment, once its secrets are bound.
func (c *chooser) describeEnvironment() {
	l := c.layers
	if !slices.ContainsFunc(c.Bindings, func(b Binding) bool { return b.Entry.Owner.Project != "" }) && !l.HasDeployed() {
		return
	}
	c.Environment = Environment{Names: l.Envs, Overruled: l.Overruled()}
	if !l.IsDefault {
		return
	}
	// A named secret may belong to another environment. The prompt must then show that one.
	for _, b := range c.Bindings {
		env := b.Entry.Env()
		if b.ViaProduction && env == "" {
			env = "production"
		}
		if !b.FileOnly && env != "" && env != l.Env {
			c.Place.Env, c.Environment.Names = env, []string{env}
			return
		}
	}
	if l.Env != "" && l.HasDeployed() && c.defaultEnv() == "" {
		c.Environment.Remembers = l.Env + ", unless a command names another"
		c.Environment.Answers = map[string]string{c.Place.DefaultSubject(): l.Env}
	}
}

// addPlainValues sets the chosen environment's plain values for variables that are secrets in the command's own environment.
func (c *chooser) addPlainValues() {
	for variable, value := range c.layers.PlainValues {
		if _, isSet := c.Environ[variable]; !isSet && varname.Check(variable) == nil {
			c.Command.Env = append(slices.Clip(c.Command.Env), variable+"="+value)
		}
	}
}
