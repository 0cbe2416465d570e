package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"keygrant/internal/lazy"
)

// safeOptions matches the arguments of set and shopt that do not change how programs and files are found.
var safeOptions = lazy.Regexp(`^(([-+][aeEfuvxCTmsoq]+|allexport|errexit|nounset|xtrace|verbose|pipefail|noglob|noclobber` +
	`|errtrace|functrace|monitor|nullglob|failglob|dotglob|extglob|globstar|nocasematch|inherit_errexit|) )*(-- .*)?$`)

// AreSafeOptions reports whether shell options leave unchanged how the shell finds programs and files.
func AreSafeOptions(args []Word) bool { return safeOptions().MatchString(JoinWords(args).Text + " ") }

func (s *shWalker) assignment(a *syntax.Assign) (name string, value Word) {
	name, value = a.Name.Value, s.word(a.Value, asValue)
	s.Assignments = append(s.Assignments, Assignment{name, value})
	s.addCandidate(name, value)
	if a.Array != nil || a.Index != nil {
		s.walkOther(a)
	} else if !a.Append {
		return name, value
	}
	return name, variableWord(name)
}

// declaration handles export, local and similar. The parser treats them as syntax for bash, and as commands for sh.
func (s *shWalker) declaration(clause *syntax.DeclClause) {
	args := Words(clause.Variant.Value)
	for _, a := range clause.Args {
		switch {
		case a.Name == nil:
			args = append(args, s.word(a.Value, asArgument))
		case a.Naked:
			args = append(args, Literal(a.Name.Value))
		default:
			name, value := s.assignment(a)
			args = append(args, Word{Text: name + "=" + value.Text, Fixed: value.Fixed})
		}
	}
	s.run(args)
}

func (s *shWalker) declare(verb string, args []Word) {
	for _, arg := range args {
		name, text, assigns := strings.Cut(arg.Text, "=")
		value := Word{Text: text, Fixed: arg.Fixed && assigns}
		switch {
		case OneOf(name, "-r", "-x", "-a", "-A", "-g", "-p", "-v", "--"):
		case identifier().FindString(name) != name:
			s.MarkUnpinned("it gives " + verb + " more than names and values")
			s.at.Env.MayHaveMore = true
		case verb == "export" && !assigns:
			s.at.Env = s.at.Env.With(name, s.variable(name))
		default:
			s.Assignments = append(s.Assignments, Assignment{name, value})
			s.addCandidate(name, value)
			s.assign(name, value, verb == "export")
		}
	}
}

func (s *shWalker) simpleCommand(cmd *syntax.CallExpr) {
	var args []Word
	for _, word := range cmd.Args {
		args = append(args, s.word(word, asArgument))
	}
	before := s.at.Env
	var names []string
	for _, a := range cmd.Assigns {
		name, value := s.assignment(a)
		if args == nil {
			s.assign(name, value, false)
		} else {
			s.at.Env, names = s.at.Env.With(name, value), append(names, name)
		}
	}
	if args == nil {
		return
	}
	size := s.at.Env.size
	s.run(args)
	if s.at.Env.size == size {
		s.at.Env.latest, s.at.Env.size = before.latest, before.size
	} else { // shells differ on whether these assignments outlast the command
		s.markUnknown(names...)
	}
}

// run handles a simple command: a function, a built-in command or a program.
func (s *shWalker) run(args []Word) {
	name := args[0].Text
	isFunction := s.functions[name] != nil
	s.at.IsFunction = isFunction
	calls := s.calls(args)
	s.commands, s.at.IsFunction = append(s.commands, args), false
	if isFunction || OneOf(name, "test", "[", "[[", "false", "grep", "command", "which", "type", "read") {
		s.conditions++
	}
	if isFunction {
		s.withArguments(args, func() { s.callFunction(name) })
	}
	if isFunction || !s.isBash && OneOf(name, "pushd", "popd", "source", "builtin", "declare") { // dash does not have these
		s.conditionally(func() { s.builtin(name, args[1:], calls) })
	} else {
		s.builtin(name, args[1:], calls)
	}
	s.last = calls
}

// builtin handles the shell's own commands. It passes any other command to the Handler.
func (s *shWalker) builtin(name string, args []Word, calls []Call) {
	switch line := JoinWords(args); name {
	case ":", "true", "false", "echo", "test", "[", "pwd", "wait", "kill", "type",
		"umask", "ulimit", "jobs", "disown", "break", "continue", "shift":
	case "cd", "pushd", "popd":
		s.changeDir(name, args)
	case "export", "readonly", "local", "declare", "typeset", "unset":
		s.declare(name, args)
	case "printf", "read", "readarray", "mapfile", "getopts", "let":
		if name != "printf" || strings.HasPrefix(line.Text, "-v") {
			s.markUnknown(identifier().FindAllString(line.Text, -1)...)
		}
	case "set", "shopt":
		if !AreSafeOptions(args) {
			s.MarkUnpinned("it changes the shell's settings")
		}
	case "exit", "return":
		isFailure := s.at.Maybe && line.Fixed && line.Text > "0"
		s.mayHaveEnded = s.mayHaveEnded || !isFailure
	case "command", "builtin", "exec":
		s.runPrefixed(name, args)
	case "eval":
		s.evalText(line)
	case ".", "source":
		s.source(s.calls(calls[0].Args))
	case "trap":
		if len(args) > 1 && !strings.HasSuffix(line.Text, "DEBUG") {
			s.atExit = append(s.atExit, func() { s.evalText(args[0]) })
			return
		}
		fallthrough
	case "alias", "hash", "enable":
		s.handler.MarkDynamic("it uses " + name)
	default:
		s.handler.Start(calls)
		for _, variant := range s.variants(calls[0].Args) {
			examples := s.calls(variant)
			for i := range examples {
				examples[i].Maybe, examples[i].IsVariant = true, true
			}
			s.handler.Start(examples)
		}
	}
}

// runPrefixed handles a command that begins with command, builtin or exec.
func (s *shWalker) runPrefixed(name string, args []Word) {
	switch {
	case len(args) == 0:
		if s.at.Input != (Input{}) {
			s.MarkUnpinned("it changes its own input")
		}
	case name == "command" && OneOf(args[0].Text, "-v", "-V"):
	case strings.HasPrefix(args[0].Text, "-"):
		s.MarkSkipped("it gives " + name + " an option")
	case s.Spend(16 * len(args)):
		s.run(args)
		s.mayHaveEnded = s.mayHaveEnded || name == "exec"
	}
}

// evalText reads the text of eval or of a trap.
func (s *shWalker) evalText(text Word) {
	if text.Fixed {
		s.walkText(text.Text)
		return
	}
	s.handler.MarkDynamic("it builds a command as it runs")
	s.at.Env.MayHaveMore, s.mayHaveEnded = true, true
}

func (s *shWalker) source(calls []Call) {
	outer := s.file
	for _, call := range calls {
		path, text := s.handler.Source(call)
		s.file = Literal(path)
		if len(calls) > 1 || strings.Contains(text, "return") {
			s.conditionally(func() { s.walkText(text) })
		} else {
			s.walkText(text)
		}
	}
	s.file = outer
}
