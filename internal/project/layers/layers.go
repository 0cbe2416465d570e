// Package layers works out a command's environment, and what it gets of that environment's env files.
//
// A variable that keygrant sets beats every file, so it must be the one that the command's own
// loader would have chosen. Each program of the command gets a stack of files for every way that
// it may read them. Where those stacks agree, the variable is set. Where they do not, it is left
// to the served files, and failing that, somebody must choose.
package layers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/project/stacks"
)

// A Query is a command, and what its caller says of its env files.
type Query struct {
	Dir, Text string
	Environ   map[string]string
	Command   *pin.Result
	Choice
	// Piped holds the text of those Files that can be read only once.
	Piped map[string]string
	// Default is the environment of a command that names none. If it is empty, that is development.
	Default string
	// Outer is the environment of the keygrant command that this one runs under.
	Outer string
	// InShell is set for a shell, and for a command that may do with a shell's variables. Neither is taken for a test unless it says so.
	InShell bool
	// Stored lists the project's secrets by the path of their file, and whether a line of it refers to each.
	Stored map[string]map[string]bool
	// Identify returns the same text for references that are sure to give the same value.
	Identify func(SecretSource) string
	// CanServe returns why the command cannot be served a file. If it is nil, none can be.
	CanServe func(path string) error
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

// A SecretSource is a variable's secret, and the file that says so.
type SecretSource struct {
	Address, File string
	// Overrides is set if the command would have put the file's value over one that it inherited.
	Overrides bool
}

// An AmbiguousError means that variables depend on what the command does not make certain.
type AmbiguousError struct {
	Variables []string
	Program   string
	// IsVerbatim is set if the doubt is how the first one's line is read.
	IsVerbatim bool
	Choices    []Choice
}

func (e *AmbiguousError) Error() string {
	if e.IsVerbatim {
		return fmt.Sprintf("loaders read the value of %s differently, so keygrant sets it as it is written only if its file is named",
			e.Variables[0])
	}
	names := strings.Join(e.Variables[:min(len(e.Variables), 3)], ", ")
	if more := len(e.Variables) - 3; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("the env files differ on %s, and keygrant cannot tell which of them %s is to have", names, e.Program)
}

// Layers are the env files of one command.
type Layers struct {
	// Envs are the environments that its programs may be in, and Env is the one, if there is only one.
	Envs []string
	Env  string
	// IsDefault is set if nothing names one.
	IsDefault bool
	// Varies is set if only running would reveal it.
	Varies bool
	// PlainValues holds the chosen environment's plain values that Find has put in the place of another environment's secrets.
	PlainValues map[string]string

	query Query
	files *files
	// known are the environments that have files, and fallback is the default.
	known    []string
	fallback string
	calls    []shell.Call
	words    map[string]int
	isTests  bool
	programs []*program
	// loads are the files that the command sources, and mayNotLoad is set if that depends on a condition.
	loads      []*layer
	mayNotLoad bool
	// toolLayers lie under all others, and launched are those that dotenv has loaded for the call that is being read.
	toolLayers, launched []*layer
}

// Read finds a command's env files, and reads them.
func Read(q Query) (*Layers, error) { return read(q, newFiles(q)) }

func read(q Query, f *files) (*Layers, error) {
	l := &Layers{query: q, files: f, Env: q.Env, PlainValues: map[string]string{}}
	l.toolLayers = l.toolFiles()
	if q.Files != nil {
		named := f.named(q.Dir, q.Files)
		if q.InShell {
			l.known = f.environments(q.Dir)
		}
		l.Envs, l.calls = strings.Fields(cmp.Or(q.Env, envOf(named))), q.Command.Calls
		l.programs = []*program{{name: "the command", loadsNothing: true, stacks: []stack{{layers: append(l.toolLayers, named...)}}}}
		return l, cmp.Or(f.err, f.refused, f.checkExist(q.Files))
	}
	l.findLoads()
	l.findPrograms()
	dirs := []string{q.Dir}
	for _, p := range l.programs {
		dirs = append(append(dirs, p.dir), p.otherDirs...)
	}
	l.known, l.isTests = f.environments(dirs...), l.hasWord(stacks.TestWords, []string{"test", "git", "echo"})
	l.settle()
	for _, p := range l.programs {
		l.findStacks(p)
	}
	return l, cmp.Or(f.refused, l.checkEnv(q.Env))
}

// IsTests reports whether the command's words suggest that it runs tests.
func (l *Layers) IsTests() bool { return l.isTests }

// HasDeployed reports whether the project has files for an environment other than development and test.
func (l *Layers) HasDeployed() bool { return slices.ContainsFunc(l.known, IsDeployed) }

// Variables returns those that any of the files has a reference for.
func (l *Layers) Variables() []string {
	variables := map[string]string{}
	for _, p := range l.programs {
		for _, s := range slices.Concat(p.stacks, p.overruled) {
			for _, layer := range s.layers {
				maps.Copy(variables, layer.references)
			}
		}
	}
	return slices.Sorted(maps.Keys(variables))
}

// Choices returns those that settle all the variables: the environments that do, and the lists of files of those that do not.
func (l *Layers) Choices(variables []string) []Choice {
	var envs, lists []Choice
	add := func(to *[]Choice, choice Choice) {
		if !slices.ContainsFunc(*to, func(other Choice) bool { return other.Flags() == choice.Flags() }) {
			*to = append(*to, choice)
		}
	}
	works := map[string]bool{}
	for _, p := range l.programs {
		for _, s := range p.stacks {
			if s.forTests && !l.isTests && l.namesIn(s) == nil {
				continue
			}
			if _, isTried := works[s.env]; !isTried {
				works[s.env] = l.isSettledBy(s.env, variables)
			}
			if works[s.env] {
				add(&envs, Choice{Env: s.env})
			}
			names, isImplied := l.namesIn(s), works[s.env] && (s.forTests || envOf(s.layers) != "")
			if names != nil && !isImplied {
				add(&lists, Choice{Files: names})
			}
		}
	}
	return append(envs, lists...)
}

func (l *Layers) isSettledBy(env string, variables []string) bool {
	q := l.query
	q.Env = env
	chosen, err := read(q, l.files)
	return err == nil && !slices.ContainsFunc(variables, func(variable string) bool {
		_, err := chosen.Find(variable, false, false)
		return err != nil && !errors.Is(err, ErrLeftToFiles)
	})
}

// namesIn returns a stack's files, as --env-file takes them.
func (l *Layers) namesIn(s stack) (names []string) {
	for _, file := range s.layers {
		isThere := file.exists || len(file.references) > 0
		if isThere && !slices.Contains(l.toolLayers, file) {
			names = append(names, file.name)
		}
	}
	return names
}
