package shell

import (
	"maps"
	"regexp"
	"slices"
)

// An Env is a set of variables. A change returns a new one.
type Env struct {
	inherited map[string]string
	changed   map[string]variable
	// Open is set if a program may have added variables that are not listed.
	Open bool
}

type variable struct {
	value      Word
	isExported bool
}

// NewEnv returns the environment that a command inherits.
func NewEnv(inherited map[string]string) Env { return Env{inherited: inherited} }

// Setting returns the value that a program gets for a variable, leaving aside what a tool's own files may add.
func (e Env) Setting(name string) Word {
	if v, isChanged := e.changed[name]; isChanged {
		return v.value
	}
	return Literal(e.inherited[name])
}

// IsChanged reports whether the command has set a variable.
func (e Env) IsChanged(name string) bool { return e.changed[name] != variable{} }

var (
	identifier = regexp.MustCompile(`[a-zA-Z_]\w*`)
	setByShell = regexp.MustCompile(`^(_$|BASH|REPLY$|OPTARG$|MAPFILE$|S?RANDOM$|SECONDS$|EPOCH)`)
)

// IsGiven reports whether a variable holds what the command was started with, as a secret's does.
// Its value is not known here, but it is the same on each run.
func (e Env) IsGiven(name string) bool {
	return identifier.FindString(name) == name && !setByShell.MatchString(name) && !e.IsChanged(name)
}

// IsBuilt reports whether a word has a part that may differ from one run to the next.
func (e Env) IsBuilt(word Word) bool {
	return slices.ContainsFunc(word.Vars(), func(name string) bool { return !e.IsGiven(name) })
}

// Exported returns the variables that the command has set and exported.
func (e Env) Exported() (names []string) {
	for name, v := range e.changed {
		if _, isInherited := e.inherited[name]; isInherited || v.isExported {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// With exports a variable.
func (e Env) With(name string, value Word) Env { return e.put(name, variable{value, true}) }

func (e Env) put(name string, v variable) Env {
	changed := map[string]variable{}
	maps.Copy(changed, e.changed)
	changed[name], e.changed = v, changed
	return e
}
