package shell

import (
	"maps"
	"slices"
	"strings"
)

// An Env is a set of variables. A change returns a new one.
type Env struct {
	inherited map[string]string
	changed   map[string]variable
	// open is set if it may hold variables that are not listed.
	open bool
}

type variable struct {
	value                   Word
	unset, exported, secret bool
	// special is set if an assignment may not take as written, as after readonly or declare -i.
	special bool
}

// NewEnv returns an environment with secrets added, whose values are not known.
func NewEnv(inherited map[string]string, secrets ...string) Env {
	e := Env{inherited: inherited, changed: map[string]variable{}}
	for _, name := range secrets {
		e.changed[name] = variable{value: unknownValue(name), exported: true, secret: true}
	}
	return e
}

func unknownValue(name string) Word { return Word{Text: "${" + name + "}"} }

func (e Env) lookup(name string) variable {
	if v, ok := e.changed[name]; ok {
		return v
	}
	text, ok := e.inherited[name]
	return variable{value: Word{Text: text, Fixed: true}, unset: !ok, exported: ok}
}

// volatile lists the variables that shells and launchers set by themselves.
const volatile = `_ ? ! $ - RANDOM SRANDOM SECONDS EPOCHSECONDS EPOCHREALTIME LINENO PPID UID EUID GROUPS HOSTNAME HOSTTYPE MACHTYPE OSTYPE SHLVL SHELLOPTS
	FUNCNAME PIPESTATUS DIRSTACK HISTCMD OPTARG OPTIND OPTERR REPLY MAPFILE COLUMNS LINES PS1 PS2 PS4 INIT_CWD NODE COLOR MAKELEVEL MFLAGS`

// Get returns what a script gets for a variable. One that may be set counts as set, to an unknown value.
func (e Env) Get(name string) (value Word, isSet bool) {
	v := e.lookup(name)
	if !v.value.Fixed || v.unset && e.open || Among(name, volatile) || strings.HasPrefix(name, "BASH") || strings.HasPrefix(name, "npm_") {
		return unknownValue(name), true
	}
	return v.value, !v.unset
}

// Setting returns a variable as it was inherited or set, leaving aside what a tool's own files may add.
func (e Env) Setting(name string) Word { return e.lookup(name).value }

// IsSecret reports whether a variable still holds the secret that keygrant put there.
func (e Env) IsSecret(name string) bool { return e.lookup(name).secret }

// Secrets returns the variables that still hold a secret, in order.
func (e Env) Secrets() (names []string) {
	for name, v := range e.changed {
		if v.secret {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Assigned returns the variables that a program gets other than as they were inherited or given, in order.
func (e Env) Assigned() (names []string) {
	for name, v := range e.changed {
		if !v.secret && !v.unset {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// IsChanged reports whether a variable is other than it was inherited.
func (e Env) IsChanged(name string) bool {
	_, changed := e.changed[name]
	return changed
}

func (e Env) put(name string, v variable) Env {
	changed := make(map[string]variable, len(e.changed)+1)
	maps.Copy(changed, e.changed)
	changed[name], e.changed = v, changed
	return e
}

// With exports variables.
func (e Env) With(values map[string]Word) Env {
	changed := make(map[string]variable, len(e.changed)+len(values))
	maps.Copy(changed, e.changed)
	for name, value := range values {
		changed[name] = variable{value: value, exported: true}
	}
	e.changed = changed
	return e
}

// Without removes a variable.
func (e Env) Without(name string) Env {
	return e.put(name, variable{value: Word{Fixed: true}, unset: true})
}

// Opened returns the environment after a program may have added to it.
func (e Env) Opened() Env {
	e.open = true
	return e
}

// forChild leaves out what is not exported.
func (e Env) forChild() Env {
	e.changed = maps.Clone(e.changed)
	for name, v := range e.changed {
		// PATH also says how the shell itself finds the child.
		v.special = false
		if !v.exported && name != "PATH" {
			v = variable{value: Word{Fixed: true}, unset: true}
		}
		e.changed[name] = v
	}
	return e
}

// merge returns what is true of both.
func (e Env) merge(other Env) Env {
	merged := map[string]variable{}
	for _, changed := range []map[string]variable{e.changed, other.changed} {
		for name := range changed {
			a := e.lookup(name)
			b := other.lookup(name)
			if a != b {
				a = variable{value: unknownValue(name), exported: a.exported || b.exported, special: a.special || b.special}
			}
			merged[name] = a
		}
	}
	return Env{inherited: e.inherited, changed: merged, open: e.open || other.open}
}
