// Package layers works out which reference stands for each variable, among a project's env files.
//
// A variable that keygrant sets beats every file, so it must be the one that the command's own
// loader would have chosen. Each program of the command gets a stack of files for every way that
// it may read them. Where those stacks agree, that is the answer. Where they do not, there is none.
package layers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

// A Query is a command, and what its caller says of its env files.
type Query struct {
	Dir     string
	Environ map[string]string
	Command *pin.Basis
	Choice
	// Piped holds the text of those Files that can be read only once.
	Piped map[string]string
	// Outer is the environment of the keygrant command that this one runs under.
	Outer string
	// Stored lists the project's secrets by the path of their file, and whether a line of it refers to each.
	Stored map[string]map[string]bool
	// CanServe returns why the command cannot be served a file, to follow "as", or nil if it can. If it is nil, no file can be.
	CanServe func(path string) error
	// Identify returns the same text for references that are sure to give the same value.
	Identify func(Reference) string
}

// A Choice settles which files are read: an environment, or else exactly some files, a later one winning.
type Choice struct {
	Env   string
	Files []string
}

// Flags returns the choice as exec takes it.
func (c Choice) Flags() string {
	words := []string{"--env", c.Env}
	if c.Files != nil {
		words = nil
	}
	for _, file := range c.Files {
		words = append(words, "--env-file", file)
	}
	return shell.Join(words)
}

// A Reference is a variable's secret, and the file that says so.
type Reference struct {
	Address, File string
	// Overrides is set if the command would have put the file's value over one that it inherited.
	Overrides bool
}

// An UnsureError means that variables depend on what the command does not make certain.
type UnsureError struct {
	Variables []string
	Program   string
	Choices   []Choice
}

func (e *UnsureError) Error() string {
	names := strings.Join(e.Variables[:min(len(e.Variables), 3)], ", ")
	if more := len(e.Variables) - 3; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("the env files differ on %s, and keygrant cannot tell which of them %s is to have", names, e.Program)
}

// Layers are the env files of one command.
type Layers struct {
	// Env is its environment, if that is certain.
	Env string

	query    Query
	files    *files
	loads    []load
	programs []program
	// launched are the files that dotenv has loaded, for the call that is being read.
	launched []*layer
}

// Read finds a command's env files, and reads them.
func Read(q Query) (*Layers, error) {
	l := &Layers{query: q, files: newFiles(q), Env: q.Env}
	if q.Files != nil {
		l.programs = []program{{name: "the command", stacks: []stack{{layers: l.files.named(q.Dir, q.Files)}}}}
		return l, cmp.Or(l.files.err, l.files.refused, l.files.checkExist(q.Files))
	}
	l.loads = l.findLoads()
	l.programs = l.findPrograms()
	var envs, dirs []string
	copied := l.copied()
	for i := range l.programs {
		p := &l.programs[i]
		p.stacks = append(l.stacksOf(p), copied...)
		dirs = append(dirs, p.dir)
		for _, s := range p.stacks {
			envs = append(envs, s.env)
		}
	}
	if envs = slices.Compact(slices.DeleteFunc(envs, func(env string) bool { return env == "" })); len(envs) == 1 {
		l.Env = cmp.Or(q.Env, envs[0])
	}
	return l, cmp.Or(l.files.refused, l.files.checkEnv(q.Env, dirs))
}

// Variables returns those that any of the files has a reference for.
func (l *Layers) Variables() []string {
	variables := map[string]bool{}
	for _, p := range l.programs {
		for _, layer := range p.layers() {
			for name := range layer.references {
				variables[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(variables))
}

// Find returns a variable's reference, or nil if it has a plain value or none. If it is
// required, stacks that leave it unset do not count.
func (l *Layers) Find(variable string, required bool) (*Reference, error) {
	var found answer
	var by program
	for _, p := range l.programs {
		a, err := l.answerOf(p, variable, required)
		switch {
		case err != nil:
			return nil, err
		case a.from == nil, found.from != nil && p.yields(variable):
		case found.from == nil, by.yields(variable):
			found, by = a, p
		case !l.agree(a, found):
			return nil, fmt.Errorf("%s takes %s from %s, and %s takes it from %s; "+
				"one command can have only one, so start each under a `keygrant exec` of its own",
				by.name, variable, found.from.name, p.name, a.from.name)
		}
	}
	if found.address == "" {
		return nil, nil
	}
	return new(found.reference()), l.files.err // a file that cannot be read may have had a say
}

// An answer is what a stack says of a variable. It has no address if the value is plain, and is from nowhere if there is none.
type answer struct {
	from    *layer
	address string
}

func (a answer) reference() Reference {
	return Reference{Address: a.address, File: a.from.path, Overrides: a.from.overrides}
}

func (l *Layers) agree(a, b answer) bool {
	if a.address == "" || b.address == "" {
		return a.address == b.address
	}
	return a.from == b.from || l.query.Identify(a.reference()) == l.query.Identify(b.reference())
}

func (l *Layers) answerOf(p program, variable string, required bool) (answer, error) {
	var agreed *answer
	var problem error
	for _, s := range p.stacks {
		a, err := s.answer(variable)
		problem = cmp.Or(problem, err, l.files.checkOwnFile(p.dir, s.env, variable, a))
		switch {
		case a.from == nil && (required || s.partial):
		case agreed == nil:
			agreed = &a
		case !l.agree(a, *agreed):
			return answer{}, l.unsure(p, variable)
		}
	}
	if agreed == nil || agreed.address == "" && p.contained {
		return answer{}, problem
	}
	if agreed.address != "" && p.check != nil {
		problem = cmp.Or(problem, p.check(variable, agreed.from))
	}
	return *agreed, problem
}

func (l *Layers) unsure(p program, variable string) error {
	e := &UnsureError{Variables: []string{variable}, Program: p.name}
	for _, s := range p.stacks {
		if l.query.Env != "" && s.env != "" && s.env != l.query.Env {
			return fmt.Errorf("the environment is given as %s, but %s reads the files of %s, where %s differs",
				l.query.Env, p.name, s.env, variable)
		}
		choice := Choice{Env: s.env}
		if !s.oneOfMany {
			choice = Choice{Files: s.names()}
		}
		if choice.Env != "" || choice.Files != nil {
			e.Choices = append(e.Choices, choice)
		}
	}
	e.Choices = slices.CompactFunc(e.Choices, func(a, b Choice) bool { return a.Flags() == b.Flags() })
	return e
}
