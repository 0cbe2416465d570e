// Package layers finds a command's environment, and which secrets it gets from that environment's env files.
//
// A variable that keygrant sets wins over every file, so it must have the value that the command's own loader would choose.
// Each program of the command gets a stack of files for each order in which it may read them.
// If all stacks agree on a variable, it is set. If not, the program reads it from the served files.
// If they cannot be served, the caller must choose.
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

// A Query describes a command, and the caller's choice of env files.
type Query struct {
	Dir, Text string
	Environ   map[string]string
	Command   *pin.Result
	Choice
	// Piped holds the text of those Files that can be read only once.
	Piped map[string]string
	// Default is the environment of a command that names none. If it is empty, that is development.
	Default string
	// Outer is the environment of the keygrant command that this one runs under, if any.
	Outer string
	// InShell is set for a shell, and for a command that may only need a shell's variables.
	// Neither counts as a test run unless its words say so.
	InShell bool
	// Stored lists the project's secrets by the path of their file, and whether a line of it refers to each.
	Stored map[string]map[string]bool
	// Identify returns the same text for two references only if they certainly give the same value.
	Identify func(SecretSource) string
	// CanServe returns an error if a file cannot be served to the command. If CanServe is nil, no file can be.
	CanServe func(path string) error
}

// A Choice selects the files to read: those of an environment, or an exact list in which later files win.
type Choice struct {
	Env   string
	Files []string
}

// Flags returns the choice as flags for `keygrant exec`.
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

// A SecretSource is the address of a variable's secret, and the file that refers to it.
type SecretSource struct {
	Address, File string
	// Overrides is set if the file's value would have replaced an inherited one.
	Overrides bool
}

// An AmbiguousError means that keygrant cannot tell from the command which value some variables should have.
type AmbiguousError struct {
	Variables []string
	Program   string
	// IsVerbatim is set if the cause is that loaders read the first variable's line differently.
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
	// Envs are the environments that its programs may be in. Env is set if there is only one.
	Envs []string
	Env  string
	// IsDefault is set if nothing names an environment.
	IsDefault bool
	// Varies is set if the environment is known only at run time.
	Varies bool
	// PlainValues holds values of the chosen environment that are not secrets, but must be set
	// because they replace another environment's secrets. Find fills it.
	PlainValues map[string]string

	query Query
	files *fileCache
	// known are the environments that have files, and fallback is the default.
	known    []string
	fallback string
	calls    []shell.Call
	words    map[string]int
	isTests  bool
	programs []*program
	// sourced are the files that the command sources. mayNotSource is set if that depends on a condition.
	sourced      []*layer
	mayNotSource bool
	// toolLayers have the lowest priority. fromDotenv are the files that dotenv has loaded for the current call.
	toolLayers, fromDotenv []*layer
}

// Read finds a command's env files, and reads them.
func Read(q Query) (*Layers, error) { return read(q, newFileCache(q)) }

func read(q Query, f *fileCache) (*Layers, error) {
	l := &Layers{query: q, files: f, Env: q.Env, PlainValues: map[string]string{}}
	l.toolLayers = l.toolFiles()
	if q.Files != nil {
		named := f.named(q.Dir, q.Files)
		if q.InShell {
			l.known = f.environments(q.Dir)
		}
		l.Envs, l.calls = strings.Fields(cmp.Or(q.Env, envOf(named))), q.Command.Calls
		l.programs = []*program{{name: "the command", loadsNothing: true, stacks: []layerStack{{layers: append(l.toolLayers, named...)}}}}
		return l, cmp.Or(f.err, f.fatalErr, f.checkExist(q.Files))
	}
	l.findSourced()
	l.findPrograms()
	dirs := []string{q.Dir}
	for _, p := range l.programs {
		dirs = append(append(dirs, p.dir), p.otherDirs...)
	}
	l.known, l.isTests = f.environments(dirs...), l.hasWord(stacks.TestWords, []string{"test", "git", "echo"})
	l.chooseEnvs()
	for _, p := range l.programs {
		l.findStacks(p)
	}
	return l, cmp.Or(f.fatalErr, l.checkEnv(q.Env))
}

// IsTests reports whether the command's words suggest that it runs tests.
func (l *Layers) IsTests() bool { return l.isTests }

// HasDeployed reports whether the project has files for an environment other than development and test.
func (l *Layers) HasDeployed() bool { return slices.ContainsFunc(l.known, IsDeployed) }

// Variables returns the variables that any of the files has a reference for, sorted.
func (l *Layers) Variables() []string {
	variables := map[string]string{}
	for _, p := range l.programs {
		for _, s := range slices.Concat(p.stacks, p.replaced) {
			for _, layer := range s.layers {
				maps.Copy(variables, layer.references)
			}
		}
	}
	return slices.Sorted(maps.Keys(variables))
}

// Choices returns the choices that would resolve all the variables: first environments, and then lists of files.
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
				works[s.env] = l.isResolvedBy(s.env, variables)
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

func (l *Layers) isResolvedBy(env string, variables []string) bool {
	q := l.query
	q.Env = env
	chosen, err := read(q, l.files)
	return err == nil && !slices.ContainsFunc(variables, func(variable string) bool {
		_, err := chosen.Find(variable, false, false)
		return err != nil && !errors.Is(err, ErrLeftToFiles)
	})
}

// namesIn returns a stack's files, as --env-file takes them.
func (l *Layers) namesIn(s layerStack) (names []string) {
	for _, file := range s.layers {
		isThere := file.exists || len(file.references) > 0
		if isThere && !slices.Contains(l.toolLayers, file) {
			names = append(names, file.name)
		}
	}
	return names
}
