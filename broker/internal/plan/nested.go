package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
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
