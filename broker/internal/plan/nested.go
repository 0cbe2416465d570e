package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/deliver/clients"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// outerCommand describes the keygrant command around this one: its environment, and the version tag of each variable's secret.
type outerCommand struct {
	env     string
	secrets map[string]string
}

func parseOuterCommand(text string) (g outerCommand) {
	words := strings.Fields(text)
	if len(words) == 0 {
		return g
	}
	g.env, _ = url.QueryUnescape(strings.TrimPrefix(words[0], "@"))
	g.secrets = map[string]string{}
	for _, word := range words[1:] {
		variable, tag, _ := strings.Cut(word, ":")
		g.secrets[variable] = tag
	}
	return g
}

// versionTag returns a tag that changes with a secret's value, but reveals nothing about it. For a project's secret, it starts with +.
func versionTag(e secrets.Entry) string {
	if e.Owner.Project != "" {
		return "+" + e.Version()[:8]
	}
	return e.Version()[:8]
}

// key returns the binding's key in run.GivenVariable. The key of a file-only binding is not a valid variable name.
func (b Binding) key() string {
	if b.FileOnly {
		return b.Var + "/" + versionTag(b.Entry)
	}
	return b.Var
}

// key returns the served file's key in run.GivenVariable.
func (f ServedFile) key() string { return fmt.Sprintf("/%.6x", sha256.Sum256([]byte(f.Path))) }

// isFileKey reports whether a key is for something that exists only in the command's own mount namespace.
func isFileKey(key string) bool { return strings.Contains(key, "/") }

// checkOuterFiles refuses a change of environment in an exec that cannot read the store. That exec sees the outer
// command's served files, which hold values and not references. So it cannot tell which variables the other environment
// needs.
func (c *chooser) checkOuterFiles() error {
	wasServed := slices.ContainsFunc(slices.Collect(maps.Keys(c.outer.secrets)), isFileKey)
	if wasServed && !c.Catalog.Exists() && !c.trustsOuter() {
		return confine.ErrInside
	}
	return nil
}

// isFromOuter reports whether the outer command has set a variable.
func (c *chooser) isFromOuter(variable string) bool {
	_, isSet := c.Environ[variable]
	return isSet && c.outer.secrets[variable] != ""
}

// trustsOuter reports whether to keep the outer command's values without checking them. That is so if this exec cannot
// read the store, as inside a confined command, and does not change the environment.
func (c *chooser) trustsOuter() bool {
	fitsAny := c.outer.env == "" && !c.outer.hasOwned()
	return !c.Catalog.Exists() && (fitsAny || !c.changesEnv())
}

// mayKeepOuter reports whether the outer command's value may be kept when the env files are ambiguous. A shell's values
// were not chosen for a test or a build, so they may not be kept for those.
func (c *chooser) mayKeepOuter() bool {
	return !c.query.inShell || c.Place.Env == c.outer.env && !c.layers.IsTests()
}

func (c *chooser) changesEnv() bool { return c.Place.Env != "" && c.Place.Env != c.outer.env }

func (g outerCommand) hasOwned() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(g.secrets)), func(tag string) bool { return strings.HasPrefix(tag, "+") })
}

// dropOuter unsets the project's secrets that an outer command got for another environment. Then it sets run.GivenVariable
// to the secrets that this command has.
func (c *chooser) dropOuter(named map[string]string) {
	tags := map[string]string{}
	maps.Copy(tags, c.outer.secrets)
	var dropped []string
	for variable, tag := range tags {
		_, isNamed := named[variable]
		isKept := isNamed || slices.ContainsFunc(c.inherited, func(b Binding) bool { return b.key() == variable })
		if strings.HasPrefix(tag, "+") && !isKept && c.changesEnv() {
			dropped = append(dropped, variable)
			delete(tags, variable)
		}
	}
	c.Command.Env = without(c.Command.Env, dropped...)
	if len(c.Bindings) > 0 || c.Confinement == Waived {
		maps.DeleteFunc(tags, func(key, _ string) bool { return isFileKey(key) })
		for _, file := range c.Served {
			tags[file.key()] = "served"
		}
	}
	if c.query.isShell {
		tags[shellKey] = "open"
	}
	for _, b := range c.Bindings {
		tags[b.key()] = versionTag(b.Entry)
	}
	words := []string{"@" + url.QueryEscape(c.Place.Env)}
	for _, variable := range slices.Sorted(maps.Keys(tags)) {
		words = append(words, variable+":"+tags[variable])
	}
	// Windows limits the size of a variable. If this one is missing, an inner exec just asks again.
	if text := strings.Join(words, " "); len(text) < 30<<10 && len(tags) > 0 {
		c.Command.Env = append(c.Command.Env, run.GivenVariable+"="+text)
	}
}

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
