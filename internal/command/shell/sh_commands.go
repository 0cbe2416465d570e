package shell

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// plainSettings matches the arguments of set and shopt that leave alone how programs and files are found.
var plainSettings = regexp.MustCompile(`^(([-+][aeEfuvxCTmsoq]+|allexport|errexit|nounset|xtrace|verbose|pipefail|noglob|noclobber` +
	`|errtrace|functrace|monitor|nullglob|failglob|dotglob|extglob|globstar|nocasematch|inherit_errexit|) )*(-- .*)?$`)

// ArePlainSettings reports whether a shell's options leave alone how it finds programs and files.
func ArePlainSettings(args []Word) bool { return plainSettings.MatchString(Joined(args).Text + " ") }

// assignment returns NAME=value as one word.
func (s *sh) assignment(a *syntax.Assign) Word {
	switch {
	case a.Name == nil:
		return s.word(a.Value, asArgument)
	case a.Naked:
		return Literal(a.Name.Value)
	case a.Array != nil, a.Index != nil, a.Append:
		s.inside(a)
		s.forget(a.Name.Value)
	}
	value := s.word(a.Value, asValue)
	return Word{Text: a.Name.Value + "=" + value.Text, Fixed: value.Fixed}
}

// declaration follows export and its kind, which are syntax to bash and commands to sh.
func (s *sh) declaration(clause *syntax.DeclClause) {
	args := Words(clause.Variant.Value)
	for _, a := range clause.Args {
		args = append(args, s.assignment(a))
	}
	s.run(args)
}

// declare follows a word that is NAME or NAME=value, and returns that.
func (s *sh) declare(word Word, exports bool) (name string, value Word) {
	name, text, assigns := strings.Cut(word.Text, "=")
	value = Word{Text: text, Fixed: word.Fixed && assigns}
	switch {
	case Among(name, "-r -x -a -A -g -p -v --"):
	case identifier.FindString(name) != name, name == "PWD":
		s.Doubt("it works out which variables to set as it runs")
		s.at.Env.Open, s.mayHaveEnded = true, s.mayHaveEnded || name == "PWD"
	case exports && !assigns:
		s.at.Env = s.at.Env.With(name, s.variable(name))
	default:
		s.Assignments = append(s.Assignments, Assignment{name, value})
		s.offer(name, value)
		s.assign(name, value, exports)
	}
	return name, value
}

func (s *sh) simple(cmd *syntax.CallExpr) {
	var args []Word
	for _, word := range cmd.Args {
		args = append(args, s.word(word, asArgument))
	}
	// An assignment before a program is for that alone. Shells differ on one before their own commands.
	env := s.at.Env
	for _, a := range cmd.Assigns {
		name, value := s.declare(s.assignment(a), args != nil)
		if args != nil && s.Spend(len(env.changed)) {
			s.at.Env = s.at.Env.With(name, value)
			delete(s.values, name)
		}
	}
	if args == nil {
		return
	}
	if s.run(args) {
		s.at.Env = env
		return
	}
	for _, a := range cmd.Assigns {
		s.forget(a.Name.Value)
	}
}

// run follows one of the shell's own commands, or starts a program, in which case it returns true.
func (s *sh) run(args []Word) (isProgram bool) {
	name := args[0].Text
	s.commands = append(s.commands, args)
	if s.functions[name] || Among(name, "test [ [[ false grep command which type read") {
		s.tests++
	}
	if s.functions[name] {
		s.offerArguments(args)
	} else if s.isBash || !Among(name, "pushd popd source builtin declare") { // dash does not have these
		return s.builtin(name, args)
	}
	s.maybe(func() { s.builtin(name, args) })
	return false
}

func (s *sh) builtin(name string, words []Word) (isProgram bool) {
	args, line := words[1:], Joined(words[1:])
	switch {
	case Among(name, ": true false echo test [ pwd wait kill type umask ulimit jobs disown break continue shift"):
	case name == "printf" && !strings.HasPrefix(line.Text, "-v"), name == "command" && strings.HasPrefix(strings.ToLower(line.Text), "-v"):
	case Among(name, "cd pushd popd"):
		s.changeDir(name, args)
	case Among(name, "export readonly local declare typeset unset"):
		for _, arg := range args {
			s.declare(arg, name == "export")
		}
	case Among(name, "printf read readarray mapfile getopts let"):
		s.forget(identifier.FindAllString(line.Text, -1)...)
	case Among(name, "set shopt"):
		if !ArePlainSettings(args) {
			s.Doubt("it changes the shell's settings")
		}
	case Among(name, "exit return"):
		isFailure := s.at.Maybe && line.Fixed && line.Text > "0"
		s.mayHaveEnded = s.mayHaveEnded || !isFailure
	case name == "exec" && len(args) == 0 && s.at.Input == (Input{}):
	case Among(name, "command builtin exec") && strings.HasPrefix(line.Text, "-"):
		s.GiveUp("it gives " + name + " an option")
	case Among(name, "command builtin exec") && len(args) > 0 && s.Spend(16*len(args)):
		s.run(args)
		s.mayHaveEnded = s.mayHaveEnded || name == "exec"
	case name == "eval" && line.Fixed:
		s.text(line.Text)
	case name == "trap" && len(args) > 1 && args[0].Fixed:
		s.anyTime(func() { s.text(args[0].Text) })
	case Among(name, "command builtin exec eval trap alias hash enable"):
		s.files.Computed("keygrant cannot follow this use of " + name)
		s.at.Env.Open, s.mayHaveEnded = true, true
	case Among(name, ". source"):
		s.source(s.calls(words))
	default:
		s.start(words)
		return true
	}
	return false
}

func (s *sh) start(args []Word) {
	if s.isMuted {
		return
	}
	outer := s.at
	s.at.IsFunction = s.functions[args[0].Text]
	s.files.Start(s.calls(args))
	s.at.Maybe, s.at.IsExample = true, true
	for _, variant := range s.variants(args) {
		s.files.Start(s.calls(variant))
	}
	s.at = outer
}

func (s *sh) source(calls []Call) {
	outer := s.file
	for _, call := range calls {
		path, text := s.files.Source(call)
		s.file = Literal(path)
		if len(calls) > 1 || strings.Contains(text, "return") {
			s.maybe(func() { s.text(text) })
		} else {
			s.text(text)
		}
	}
	s.file = outer
}
