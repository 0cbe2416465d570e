package shell

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// simple reads a simple command in each state.
func (p *process) simple(in states, assigns []*syntax.Assign, expand func(*expander) []Word) (out outcome) {
	var calls []Call
	maybe := p.conditions > 0 || p.mayHaveEnded
	p.expand(in, func(e *expander) {
		args := expand(e)
		before := e.at
		var names []string
		for _, a := range assigns {
			name, value := e.assignment(a)
			e.at = p.assign(e.at, name, value)
			names = append(names, name)
			if len(args) > 0 {
				v := e.at.env.lookup(name)
				v.exported = true
				e.at = e.at.put(name, v)
			}
		}
		if len(args) == 0 {
			p.last = nil
			out = out.or(either(states{e.at}))
			return
		}
		result, program := p.builtin(args, e.at, true)
		p.last = nil
		if len(in) == 1 && e.at.env.lookup(args[0].Text+"()").unset {
			p.last = &Call{Args: args, Dir: e.at.dir, Input: p.input}
		}
		if program != nil {
			calls = append(calls, p.call(program, e.at))
		}
		// Shells differ on whether A=1 outlasts a function or one of these.
		lasts := Among(args[0].Text, ": . source eval exec export readonly declare typeset local set shift trap unset") || !e.at.env.lookup(args[0].Text+"()").unset
		for _, name := range names {
			restore := func(s *state) {
				if lasts || s.env.lookup(name) != e.at.env.lookup(name) {
					s.env = p.forget(s, name).env
				} else {
					s.env = s.env.put(name, before.env.lookup(name))
				}
			}
			result = outcome{result.ok.change(restore), result.failed.change(restore)}
		}
		out = out.or(result)
	})
	for i := range calls {
		calls[i].Maybe = maybe || len(calls) < len(in)
	}
	if calls != nil {
		p.Start(calls)
	}
	return out
}

func (p *process) call(args []Word, s *state) Call {
	return Call{Shell: "sh", Args: args, Dir: Resolve("", s.dir), Env: s.env.forChild(), Input: p.input, Maybe: p.conditions > 0 || p.mayHaveEnded}
}

// builtin reads what the shell does itself, and returns the program that it starts, if any.
func (p *process) builtin(args []Word, s *state, functions bool) (out outcome, program []Word) {
	name, rest, same := args[0].Text, args[1:], either(states{s})
	if !p.Spend(len(args)) {
		return outcome{}, nil
	}
	if !args[0].Fixed {
		p.printed = append(p.printed, anyWord)
		p.computed("it works out which program to run as it runs")
		return same, nil
	}
	if f := s.env.lookup(name + "()"); functions && (!f.unset || !s.env.lookup("BASH_FUNC_"+name+"%%").unset) {
		if at, err := strconv.Atoi(f.value.Text); err == nil {
			return p.callFunction(at, rest, s), nil
		}
		p.computed(name + " may be a function that cannot be followed")
		return same, nil
	}
	if name != "cd" || s.env.Setting("CDPATH").Text != "" || slices.Contains(rest, Word{Text: "-", Fixed: true}) {
		p.printed = append(p.printed, s.prints(args))
	}
	if Among(name, "test [ [[ false grep command which type read getopts shift") {
		p.tests++
	}
	if !p.isBash && Among(name, "pushd popd source builtin declare typeset") { // to dash these are programs that do not exist
		p.tests++
		p.conditions++
		defer func() {
			p.conditions--
			out.failed = union(out.failed, states{s})
		}()
	}
	switch name {
	case ":", "[", "echo", "false", "kill", "pwd", "test", "times", "true", "type", "ulimit", "umask", "dirs", "disown":
	case "cd":
		return s.cd(rest), nil
	case "pushd":
		return s.pushd(rest), nil
	case "popd":
		return s.popd(rest), nil
	case ".", "source":
		return p.source(args, s), nil
	case "eval":
		if text := Joined(rest); text.Fixed {
			return p.nested(s, func(in states) outcome { return p.text(text.Text, in) }), nil
		}
		p.computed("it builds a command as it runs")
	case "trap":
		p.setTrap(rest)
	case "exit", "return", "break", "continue":
		return p.jump(name, rest, s), nil
	case "command", "builtin", "exec":
		return p.prefixed(name, rest, s)
	case "export", "readonly", "local", "declare", "typeset":
		return either(states{p.declare(name, rest, s)}), nil
	case "set":
		return either(states{p.set(rest, s)}), nil
	case "shift":
		return either(states{s.shift(rest)}), nil
	case "read", "getopts", "mapfile", "readarray", "printf", "wait", "unset", "let":
		return either(states{p.overwrite(name, rest, s)}), nil
	case "shopt", "hash", "alias", "enable", "fc", "jobs", "compgen", "bind", "chdir", "setopt", "emulate", "autoload", "noglob", "coproc":
		if slices.ContainsFunc(rest, func(w Word) bool {
			return !Among(w.Text, "-s -u -r -p nullglob failglob dotglob extglob globstar nocasematch inherit_errexit")
		}) {
			p.computed("it uses " + name)
		}
	default:
		return same, args
	}
	return same, nil
}

// prints returns the output of the commands by which a script finds its own directory.
func (s *state) prints(args []Word) Word {
	command := Joined(args)
	last, text := args[len(args)-1].Text, ""
	switch verb := strings.TrimSuffix(strings.TrimSuffix(command.Text, " "+last), " --"); {
	case !command.Fixed:
	case command.Text == "pwd":
		text = s.dir
	case command.Text == "pwd -P":
		text = Resolve("", s.dir)
	case len(args) == 1 || strings.HasPrefix(last, "-"):
	case verb == "dirname":
		// Not path.Dir, which would take link/.. away.
		last = filepath.ToSlash(last)
		text, _ = path.Split(strings.TrimRight(last, "/"))
		if !strings.Contains(last, "/") {
			text = "."
		}
		text = strings.TrimRight(text, "/")
	case verb == "realpath", verb == "readlink -f":
		text = Resolve(s.dir, last)
	}
	if text == "" {
		return anyWord
	}
	return Word{Text: text, Fixed: true}
}

func (p *process) jump(name string, args []Word, s *state) outcome {
	if name != "exit" && (name != "return" || p.routines == 0) {
		// Out of place, these do nothing.
		p.mayHaveEnded = true
		p.jumps = append(p.jumps, s)
		return either(states{s})
	}
	if name == "return" {
		p.returns = union(p.returns, states{s})
	}
	status, _ := strconv.Atoi(Joined(args).Text)
	p.mayHaveEnded = p.mayHaveEnded || status == 0
	return outcome{}
}

func (p *process) prefixed(name string, args []Word, s *state) (out outcome, program []Word) {
	args = Skip(args, "--")
	switch {
	case len(args) == 0, name == "command" && Among(args[0].Text, "-v -V"):
	case strings.HasPrefix(args[0].Text, "-"):
		p.skip("it gives " + name + " an option")
	case name == "exec":
		p.mayHaveEnded = true
		return outcome{}, args
	default:
		return p.builtin(args, s, false)
	}
	return either(states{s}), nil
}

var identifier = regexp.MustCompile(`[A-Za-z_]\w*`)

func isName(text string) bool { return text != "" && identifier.FindString(text) == text }

func (p *process) declare(verb string, args []Word, s *state) *state {
	flags := map[string]string{"export": "x", "readonly": "r"}[verb]
	for _, arg := range args {
		name, value, assigns := strings.Cut(arg.Text, "=")
		if arg.Fixed && strings.HasPrefix(name, "-") && strings.Trim(name, "-rxgaAilup") == "" {
			flags += name
			continue
		}
		if !isName(name) || arg.Splits {
			p.doubt("it works out which variable to set as it runs")
			continue
		}
		if strings.ContainsAny(flags, "aAilu") || !assigns && !Among(verb, "export readonly") {
			s = p.forget(s, name)
		} else if assigns {
			s = p.assign(s, name, Word{Text: value, Fixed: arg.Fixed})
		}
		v := s.env.lookup(name)
		v.exported, v.special = v.exported || strings.Contains(flags, "x"), v.special || strings.ContainsAny(flags, "raAilu")
		s = s.put(name, v)
		if !Among(verb, "export readonly") {
			p.locals = append(p.locals, name)
		}
	}
	return s
}

// SafeOptions are those of set -o that change nothing about what a word or a cd means.
const SafeOptions = "errexit nounset xtrace verbose pipefail noglob noclobber errtrace functrace monitor"

func (p *process) set(args []Word, s *state) *state {
	for ; len(args) > 0; args = args[1:] {
		text := args[0].Text
		switch {
		case text == "--":
			return s.change(func(s *state) { s.args = args[1:] })
		case args[0].Fixed && !strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "+"):
			return s.change(func(s *state) { s.args = args })
		case strings.HasSuffix(text, "o") && len(args) > 1 && Among(args[1].Text, SafeOptions+" allexport"):
			text, args = strings.TrimSuffix(text, "o"), args[1:]
			if args[0].Text == "allexport" {
				text += "a"
			}
		}
		if !args[0].Fixed || strings.Trim(text[1:], "aefhmuvxCET") != "" {
			p.doubt("it sets a shell option that keygrant does not follow")
		} else if strings.Contains(text, "a") {
			s = s.put(allExport, variable{value: Word{Fixed: true}, unset: text[0] == '+'})
		}
	}
	return s
}

func (s *state) shift(args []Word) *state {
	n, err := 1, error(nil)
	if len(args) > 0 {
		n, err = strconv.Atoi(args[0].Text)
	}
	return s.change(func(s *state) {
		if err != nil || n < 0 || slices.ContainsFunc(s.args, func(w Word) bool { return w.Splits }) {
			s.args = []Word{anyWords}
		} else if n <= len(s.args) {
			s.args = s.args[n:]
		}
	})
}

// overwrite reads a builtin that may set any variable that its arguments name.
func (p *process) overwrite(verb string, args []Word, s *state) *state {
	switch option := map[string]string{"printf": "-v", "wait": "-p"}[verb]; {
	case option != "" && (len(args) == 0 || !strings.HasPrefix(args[0].Text, "-") || args[0].Text == "--"):
		return s
	case option != "":
		args = args[:min(len(args), 2)]
	case verb == "getopts":
		args = args[min(len(args), 1):min(len(args), 2)]
	}
	for i, arg := range args {
		switch {
		case verb == "read" && i > 0 && strings.HasPrefix(args[i-1].Text, "-") && strings.ContainsAny(args[i-1].Text, "pdtnu") && !arg.Splits:
		case !arg.Fixed, strings.HasPrefix(arg.Text, "-") && (strings.Contains(arg.Text, "C") || verb == "unset" && arg.Text != "-v" || verb == "printf" && len(arg.Text) > 2):
			p.doubt("it uses " + verb + " in a way that keygrant does not follow")
		case verb == "unset" && isName(arg.Text) && !s.env.lookup(arg.Text).special:
			s = s.change(func(s *state) { s.env = s.env.Without(arg.Text) })
			if !s.env.lookup(arg.Text + "()").unset {
				s = p.forget(s, arg.Text+"()")
			}
		default:
			s = p.forget(s, identifier.FindAllString(arg.Text, -1)...)
		}
	}
	return s
}
