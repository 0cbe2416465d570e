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

// environments returns those that have files, for a program in any of dirs.
func (f *files) environments(dirs ...string) (envs []string) {
	for _, dir := range dirs {
		for _, path := range f.above(dir) {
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

// usualName returns the one name for the spellings of an environment, such as dev and development.
func usualName(env string) string {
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

// IsTest and IsDevelopment go by an environment's name.
func IsTest(env string) bool { return usualName(env) == test }

// IsDevelopment reports whether env is a spelling of development.
func IsDevelopment(env string) bool { return usualName(env) == development }

// spelling returns the project's name for the environment that a word means, or "". The usual three need no file.
func (l *Layers) spelling(word string) string {
	if slices.Contains(l.known, word) {
		return word
	}
	for _, env := range l.known {
		if usualName(env) == usualName(word) {
			return env
		}
	}
	if shell.OneOf(word, "development", "production", "test") {
		return word
	}
	return ""
}

// all returns every environment that a command may be in.
func (l *Layers) all() []string {
	return sorted(append(slices.Clone(l.known), l.spelling(development)))
}

// any is all, for a command whose environment only running would reveal.
func (l *Layers) any() []string {
	l.Varies = true
	return l.all()
}

// CheckEnv returns an error unless some package of a project has an environment.
func CheckEnv(q Query, env string) error {
	l := &Layers{query: q, files: newFiles(q)}
	l.known = l.files.environments(append(l.storedDirs(), q.Dir)...)
	return l.checkEnv(env)
}

// checkEnv keeps a mistyped name from meaning the files that all environments share.
func (l *Layers) checkEnv(env string) error {
	if env == "" || l.spelling(env) == env {
		return nil
	}
	return fmt.Errorf("this project has no environment %.40s: it has %s", env, strings.Join(l.all(), ", "))
}

// settle gives each program the environments that it may be in: those that it names, or else those that
// the command's words name, or else the default.
func (l *Layers) settle() {
	l.fallback = cmp.Or(l.spelling(l.query.Default), l.query.Default, l.spelling(development))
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
	// A bundler that has no row, or that a task runner starts, would otherwise build for production with the default's keys.
	hasOwnFiles := slices.Contains(l.known, l.fallback) || slices.Contains(l.known, l.spelling(production))
	mayBuild := hasOwnFiles && !slices.ContainsFunc(named, IsDeployed) && l.hasWord([]string{"build"}, tools)
	for _, p := range l.programs {
		p.envs = orDefault(p.envs, words)
		if p.isNamed = p.envs != nil; !p.isNamed {
			p.envs = l.defaults(p)
		}
		// A build that is known to run only tools such as tsc and cp reads no env file.
		mayRead := p.mayFind && (!p.loadsNothing || l.query.Command.Unpinned != "")
		if mayBuild && mayRead && !p.isNamed {
			p.envs = append(p.envs, l.spelling(production))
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

// defaults returns the default, unless it has no file at all while other environments do.
func (l *Layers) defaults(p *program) []string {
	isRead := func(path string) bool { return slices.Contains([]string{"", l.fallback}, envOfFile(path)) }
	if l.query.Default == "" && !slices.ContainsFunc(l.files.above(p.dir), isRead) {
		return l.all()
	}
	return []string{l.fallback}
}

// namedBy returns the environments that a program's verb, mode or variables name.
// What only running would reveal may name any.
func (l *Layers) namedBy(p *program) (envs []string) {
	if p.isOpen {
		return l.any()
	}
	if p.hasMode() {
		return l.modeOf(p.call, p.row)
	}
	hints, fixed := values(p.call, "--mode")
	for _, name := range stacks.EnvironmentVariables {
		hint := p.call.Env.Lookup(name)
		hints, fixed = append(hints, hint.Text), fixed && hint.Fixed
	}
	if !fixed {
		return l.any()
	}
	for _, hint := range hints {
		if env := l.spelling(hint); env != "" {
			envs = append(envs, env)
		}
	}
	return envs
}

func (l *Layers) modeOf(call shell.Call, row *stacks.Stack) []string {
	mode := row.Modes[""]
	for _, arg := range call.Args {
		mode = cmp.Or(row.Modes[arg.Text], mode)
	}
	modes, fixed := values(call, row.ModeOptions...)
	for _, given := range modes {
		mode = given
	}
	setting := call.Env.Lookup(row.TestVariable)
	mayHideMode := row.ModeOptions != nil && slices.ContainsFunc(call.Args, func(w shell.Word) bool { return w.Splits })
	if !fixed || !setting.Fixed || mayHideMode {
		return append(l.any(), mode, test)
	}
	if setting.Text == test {
		mode = test
	}
	return []string{mode}
}

// namedByWords returns the environments in a call's arguments, as in deploy:production or -e production.
// With one that is only part of a word, or that a tool such as git is given, the default is as likely.
func (l *Layers) namedByWords(call shell.Call) (envs []string) {
	for _, arg := range call.Args {
		for _, name := range project.FindEnvPaths(arg.Text) {
			if strings.Contains(filepath.Base(name), "$") {
				return l.any()
			}
		}
		for _, word := range append(pieces(arg.Text), arg.Text) {
			env := l.spelling(word)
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

// pieces splits a word such as db:seed-staging. A sentence or a piece of code has none.
func pieces(word string) []string {
	if strings.ContainsAny(word, " \n(") {
		return nil
	}
	return strings.FieldsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hasWord reports whether any call, other than of some programs, has one of some words, as pytest and `rails test` have.
func (l *Layers) hasWord(words, except []string) bool {
	for _, call := range l.calls {
		if slices.Contains(except, call.Name()) {
			continue
		}
		for arg := range strings.FieldsSeq(shell.JoinWords(call.Args).Text) {
			if slices.ContainsFunc(pieces(filepath.Base(arg)), func(word string) bool { return slices.Contains(words, word) }) {
				return true
			}
		}
	}
	return false
}
