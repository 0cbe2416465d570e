package shell

import (
	"slices"

	"keygrant/internal/lazy"
)

// An Env is an immutable set of variables. Each change returns a new Env.
type Env struct {
	inherited map[string]string
	latest    *variable
	size      int
	// MayHaveMore is set if a program may have added variables that are not listed.
	MayHaveMore bool
}

// A variable is one change to an Env. The changes form a linked list, the newest first.
type variable struct {
	name  string
	value Word
	// owner is the shell that set it, or nil if it is known to be exported.
	owner   *walker
	earlier *variable
}

// NewEnv returns the environment that a command inherits.
func NewEnv(inherited map[string]string) Env { return Env{inherited: inherited} }

func (e Env) find(name string) *variable {
	v := e.latest
	for v != nil && v.name != name {
		v = v.earlier
	}
	return v
}

// Lookup returns the value that a program gets for a variable. It ignores what a tool's own files may add.
func (e Env) Lookup(name string) Word {
	switch v := e.find(name); {
	case v == nil:
		return Literal(e.inherited[name])
	case v.owner == nil:
		return v.value
	}
	return variableWord(name)
}

// IsChanged reports whether the command has set a variable.
func (e Env) IsChanged(name string) bool { return e.find(name) != nil }

var (
	identifier = lazy.Regexp(`[a-zA-Z_]\w*`)
	setByShell = lazy.Regexp(`^(_$|BASH|REPLY$|OPTARG$|MAPFILE$|S?RANDOM$|SECONDS$|EPOCH)`)
)

// IsInitial reports whether a variable still has the value that the command started with, as a secret does.
// That value is not known here, but it is the same on every run.
func (e Env) IsInitial(name string) bool {
	return identifier().FindString(name) == name && !setByShell().MatchString(name) && !e.IsChanged(name)
}

// IsDynamic reports whether a word has a part that may differ from one run to the next.
func (e Env) IsDynamic(word Word) bool {
	return slices.ContainsFunc(word.Vars(), func(name string) bool { return !e.IsInitial(name) })
}

// Exported returns the variables that the command has set and exported.
func (e Env) Exported() (names []string) {
	for v := e.latest; v != nil; v = v.earlier {
		if _, isInherited := e.inherited[v.name]; isInherited || v.owner == nil {
			names = append(names, v.name)
		}
	}
	return names
}

// With returns the Env with one more exported variable.
func (e Env) With(name string, value Word) Env { return e.put(name, value, nil) }

func (e Env) put(name string, value Word, owner *walker) Env {
	e.latest = &variable{name, value, owner, e.latest}
	e.size++
	return e
}
