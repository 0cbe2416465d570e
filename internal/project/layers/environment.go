package layers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
	"keygrant/secrets/varname"
)

const (
	development = "development"
	test        = "test"
	production  = "production"
)

// environments returns the environments that have env files, for a program in any of dirs.
func (f *fileCache) environments(dirs ...string) (envs []string) {
	for _, dir := range dirs {
		for _, path := range f.envFilesFromRoot(dir) {
			env := envOfFile(path)
			isBackup := shell.OneOf(filepath.Ext("."+env), ".bak", ".backup", ".old", ".orig", ".save")
			if env != "" && !isBackup {
				envs = append(envs, env)
			}
		}
	}
	return sorted(envs)
}

func envOfFile(path string) string {
	env, _ := varname.Layer(filepath.ToSlash(path))
	return env
}

func sorted(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// canonicalEnv returns one name for the variants of an environment's name, such as dev and development.
func canonicalEnv(env string) string {
	switch env {
	case "dev", "develop":
		return development
	case "testing":
		return test
	case "prod", "prd":
		return production
	}
	return env
}

// IsTest reports whether env is a name for the test environment.
func IsTest(env string) bool { return canonicalEnv(env) == test }

// IsDevelopment reports whether env is a name for the development environment.
func IsDevelopment(env string) bool { return canonicalEnv(env) == development }

// envNamed returns the project's name for the environment that word means, or "".
// The names development, production and test are valid even without a file.
func (l *Layers) envNamed(word string) string {
	if slices.Contains(l.known, word) {
		return word
	}
	for _, env := range l.known {
		if canonicalEnv(env) == canonicalEnv(word) {
			return env
		}
	}
	if shell.OneOf(word, "development", "production", "test") {
		return word
	}
	return ""
}

// allEnvs returns every environment that a command may be in.
func (l *Layers) allEnvs() []string {
	return sorted(append(slices.Clone(l.known), l.envNamed(development)))
}

// anyEnv returns allEnvs, and records that the environment is known only at run time.
func (l *Layers) anyEnv() []string {
	l.Varies = true
	return l.allEnvs()
}

// CheckEnv returns an error unless some package of a project has an environment.
func CheckEnv(q Query, env string) error {
	l := &Layers{query: q, files: newFileCache(q)}
	l.known = l.files.environments(append(l.storedDirs(), q.Dir)...)
	return l.checkEnv(env)
}

// checkEnv returns an error for an unknown environment.
// Otherwise a mistyped name would select the files that all environments share.
func (l *Layers) checkEnv(env string) error {
	if env == "" || l.envNamed(env) == env {
		return nil
	}
	return fmt.Errorf("this project has no environment %.40s: it has %s", env, strings.Join(l.allEnvs(), ", "))
}

// chooseEnvs sets the possible environments of each program.
// Those that the program names come first, then those that the command's words name, and then the default.
func (l *Layers) chooseEnvs() {
	l.fallback = cmp.Or(l.envNamed(l.query.Default), l.query.Default, l.envNamed(development))
	var words []string
	for _, call := range l.calls {
		words = append(words, l.namedByWords(call)...)
	}
	named := slices.Clone(words)
	for _, p := range l.programs {
		own := l.namedBy(p)
		switch p.envs = l.namedByFiles(p); {
		case p.envs != nil && p.hasMode():
			p.modes = own
		case p.envs != nil:
		case own != nil && !p.hasMode():
			p.envs = append(own, words...)
		default:
			p.envs = own
		}
		named = append(named, p.envs...)
	}
	l.IsDefault = named == nil && l.query.Env == ""
	// Without this, an unknown bundler, or one that a task runner starts, would build for production with the default's secrets.
	hasOwnFiles := slices.Contains(l.known, l.fallback) || slices.Contains(l.known, l.envNamed(production))
	mayBuild := hasOwnFiles && !slices.ContainsFunc(named, IsDeployed) && l.hasWord([]string{"build"}, tools)
	for _, p := range l.programs {
		p.envs = orDefault(p.envs, words)
		if p.isNamed = p.envs != nil; !p.isNamed {
			p.envs = l.defaults(p)
		}
		// A build that is known to run only tools such as tsc and cp reads no env file.
		mayRead := p.searchesFiles && (!p.loadsNothing || l.query.Command.Unpinned != "")
		if mayBuild && mayRead && !p.isNamed {
			p.envs = append(p.envs, l.envNamed(production))
		}
		p.envs = sorted(p.envs)
		l.Envs = append(l.Envs, p.envs...)
	}
	if l.Envs = sorted(l.Envs); l.query.Env != "" {
		l.Envs = []string{l.query.Env}
	}
	if len(l.Envs) == 1 {
		l.Env = l.Envs[0]
	}
}

// defaults returns the default environment. If that has no file and was not configured, it returns all environments.
func (l *Layers) defaults(p *program) []string {
	isRead := func(path string) bool { return slices.Contains([]string{"", l.fallback}, envOfFile(path)) }
	if l.query.Default == "" && !slices.ContainsFunc(l.files.envFilesFromRoot(p.dir), isRead) {
		return l.allEnvs()
	}
	return []string{l.fallback}
}

// namedBy returns the environments that a program's subcommand, mode or variables name.
// A value that is known only at run time may name any environment.
func (l *Layers) namedBy(p *program) (envs []string) {
	if p.hasUnknownFile {
		return l.anyEnv()
	}
	if p.hasMode() {
		return l.modeOf(p.call, p.loader)
	}
	hints, fixed := optionValues(p.call, "--mode")
	for _, name := range stacks.EnvironmentVariables {
		hint := p.call.Env.Lookup(name)
		hints, fixed = append(hints, hint.Text), fixed && hint.Fixed
	}
	if !fixed {
		return l.anyEnv()
	}
	for _, hint := range hints {
		if env := l.envNamed(hint); env != "" {
			envs = append(envs, env)
		}
	}
	return envs
}

// modeOf returns the environments that a call's subcommand and mode options select, for a loader that has Modes.
func (l *Layers) modeOf(call shell.Call, loader *stacks.Stack) []string {
	mode := loader.Modes[""]
	for _, arg := range call.Args {
		mode = cmp.Or(loader.Modes[arg.Text], mode)
	}
	modes, fixed := optionValues(call, loader.ModeOptions...)
	for _, given := range modes {
		mode = given
	}
	setting := call.Env.Lookup(loader.TestVariable)
	mayHideMode := loader.ModeOptions != nil && slices.ContainsFunc(call.Args, func(w shell.Word) bool { return w.Splits })
	if !fixed || !setting.Fixed || mayHideMode {
		return append(l.anyEnv(), mode, test)
	}
	if setting.Text == test {
		mode = test
	}
	return []string{mode}
}

// namedByWords returns the environments in a call's arguments, as in deploy:production or -e production.
// It adds the default if the name is only a part of a word, or is an argument of a tool such as git.
func (l *Layers) namedByWords(call shell.Call) (envs []string) {
	for _, arg := range call.Args {
		for _, name := range project.FindEnvPaths(arg.Text) {
			if strings.Contains(filepath.Base(name), "$") {
				return l.anyEnv()
			}
		}
		for _, word := range append(splitWord(arg.Text), arg.Text) {
			env := l.envNamed(word)
			if !slices.Contains(l.known, env) || env == l.fallback || IsTest(env) {
				continue
			}
			envs = append(envs, env)
			isWhole := slices.Contains(strings.FieldsFunc(arg.Text, func(r rune) bool { return r == ':' || r == '=' }), word)
			if !isWhole || slices.Contains(tools, call.Name()) {
				envs = append(envs, l.fallback)
			}
		}
	}
	return envs
}

// splitWord splits a word such as db:seed-staging into its parts. It returns nil for a sentence or a piece of code.
func splitWord(word string) []string {
	if strings.ContainsAny(word, " \n(") {
		return nil
	}
	return strings.FieldsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hasWord reports whether any call contains one of words, as `rails test` contains test. It skips the programs in except.
func (l *Layers) hasWord(words, except []string) bool {
	for _, call := range l.calls {
		if slices.Contains(except, call.Name()) {
			continue
		}
		for arg := range strings.FieldsSeq(shell.JoinWords(call.Args).Text) {
			if slices.ContainsFunc(splitWord(filepath.Base(arg)), func(word string) bool { return slices.Contains(words, word) }) {
				return true
			}
		}
	}
	return false
}
