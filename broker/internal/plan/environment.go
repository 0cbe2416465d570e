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

// An Environment is what a prompt says of the project's environment that a command is in.
type Environment struct {
	// Names has several only if its programs differ, or if the choice makes no difference.
	Names []string
	// Overruled says what the command gets in place of what it would have chosen, if the request does that.
	Overruled string
	// Asks words what else an Allow settles, and Answers are what is then to be remembered.
	Asks    string
	Answers map[string]string
}

// DefaultSubject is what a project's default environment is remembered under.
func (p Place) DefaultSubject() string { return "default environment of " + p.Project.ID }

// CheckEnv returns an error if the project in dir has no such environment.
func (p Place) CheckEnv(dir, env string) error {
	return layers.CheckEnv(layers.Query{Dir: dir, Stored: p.Stored()}, env)
}

// chooseForCommand binds a command's secrets. Where its env files leave a doubt, it goes by the choice that a person
// has allowed for this command before.
func (p *Plan) chooseForCommand(ctx context.Context, outer given) error {
	named, err := parseNames(p.query.names)
	if err == nil {
		err = p.analyze(ctx)
	}
	if err != nil {
		return err
	}
	before, candidates := *p, map[string]candidate{}
	try := func(plan *Plan, choice layers.Choice) (*chooser, error) {
		*plan = before
		c := plan.newChooser()
		c.outer, c.candidates, c.query.choice = outer, candidates, choice
		return c, c.choose(ctx, named)
	}
	subject := fmt.Sprintf("env files in %q of %q", p.Dir, p.words())
	chosen, remembered := p.query.choice, p.recall(subject)
	c, err := try(p, chosen)
	if chosen.Env == "" && chosen.Files == nil {
		if c.asksOnce(err) && json.Unmarshal([]byte(remembered), &chosen) == nil {
			if _, stale := try(new(Plan), chosen); stale == nil {
				_, err = try(p, chosen)
			}
		}
		return err
	}
	answer, _ := json.Marshal(chosen) // it is plain data
	isRisky := p.UsesProduction() || varname.IsProduction(p.Place.Env) || p.Environment.Overruled != ""
	isNew := len(p.query.piped) == 0 && string(answer) != remembered
	if err != nil || isRisky || !isNew {
		return err
	}
	if c, err := try(new(Plan), layers.Choice{}); c.asksOnce(err) {
		p.Environment.Asks, p.Environment.Answers = chosen.Flags()+", for this command", map[string]string{subject: string(answer)}
	}
	return nil
}

// words are those of the command and of all that it runs, so that an answer does not outlive a change to a script.
func (p *Plan) words() []string {
	words := []string{p.Text}
	for _, call := range p.Analysis.Calls {
		words = append(words, shell.JoinWords(call.Args).Text)
	}
	return words
}

// asksOnce reports whether err is a doubt that one answer settles for every run.
func (c *chooser) asksOnce(err error) bool {
	_, isUnsure := errors.AsType[*layers.AmbiguousError](err)
	return isUnsure && !c.layers.Varies
}

func (p *Plan) recall(subject string) string {
	if p.Recall == nil {
		return ""
	}
	return p.Recall(subject)
}

// defaultEnv returns the environment of a command that names none, or "" if nobody has said.
func (c *chooser) defaultEnv() string {
	if c.outer.env != "" {
		return c.outer.env
	}
	if c.PassEnv != nil {
		if env := c.PassEnv(c.Place.Project.Root); env != "" {
			return env
		}
	}
	return c.recall(c.Place.DefaultSubject())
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
	// A secret that the request names may be that of another environment.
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
		c.Environment.Asks = l.Env + ", unless a command names another"
		c.Environment.Answers = map[string]string{c.Place.DefaultSubject(): l.Env}
	}
}

// carryPlain sets the chosen environment's plain values, where the command's own environment has a secret.
func (c *chooser) carryPlain() {
	for variable, value := range c.layers.PlainValues {
		if _, isSet := c.Environ[variable]; !isSet && varname.Check(variable) == nil {
			c.Command.Env = append(slices.Clip(c.Command.Env), variable+"="+value)
		}
	}
}
