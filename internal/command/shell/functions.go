package shell

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

type function struct {
	body   *syntax.Stmt
	file   Word
	called bool
}

func (p *process) define(decl *syntax.FuncDecl, in states) outcome {
	if decl.Name == nil || decl.Name.Value == "command_not_found_handle" {
		p.skip("it defines a function that may run at any point")
		return either(in)
	}
	at := slices.IndexFunc(p.functions, func(f function) bool { return f.body == decl.Body })
	p.Spend(len(p.functions))
	if at < 0 {
		at = len(p.functions)
		p.functions = append(p.functions, function{body: decl.Body, file: p.file})
	}
	definition := variable{value: Word{Text: strconv.Itoa(at), Fixed: true}}
	return either(in.change(func(s *state) { s.env = s.env.put(decl.Name.Value+"()", definition) }))
}

func (p *process) callFunction(at int, args []Word, s *state) outcome {
	outer := p.locals
	p.functions[at].called, p.locals = true, nil
	out := p.routine(p.functions[at].file, s.change(func(s *state) { s.args = args }), func(in states) outcome { return p.stmt(p.functions[at].body, in) })
	leave := func(left *state) { left.args, left.env = s.args, p.forget(left, p.locals...).env }
	out = outcome{out.ok.change(leave), out.failed.change(leave)}
	p.locals = outer
	return out
}

// routine reads what return can leave.
func (p *process) routine(file Word, s *state, read func(states) outcome) outcome {
	outerFile, outerReturns := p.file, p.returns
	p.file, p.returns = file, nil
	p.routines++
	out := p.nested(s, read)
	out = out.or(either(p.returns))
	p.routines--
	p.file, p.returns = outerFile, outerReturns
	return out
}

func (p *process) source(args []Word, s *state) outcome {
	name, text, ok := p.Source(p.call(args, s))
	if ok && len(args) > 2 { // shells differ on what becomes of arguments
		p.skip("it gives arguments to a file that it sources")
		return either(states{s})
	}
	if !ok {
		p.doubt("it sources a file that cannot be followed")
		return either(states{s})
	}
	return p.routine(name, s, func(in states) outcome { return p.text(text, in) })
}

type trap struct {
	text   string
	atExit bool
}

func (p *process) setTrap(args []Word) {
	args = Skip(args, "--")
	if len(args) < 2 || args[0].Text == "-" {
		return
	}
	if !args[0].Fixed {
		p.computed("it builds a command as it runs")
		return
	}
	t := trap{args[0].Text, len(args) == 2 && Among(args[1].Text, "EXIT 0")}
	if !slices.Contains(p.traps, t) && p.Spend(len(p.traps)) {
		p.traps = append(p.traps, t)
	}
}

// readTraps reads each handler in every state that the shell was in once one was set.
func (p *process) readTraps(end states) {
	in := union(p.sinceTrap, end)
	p.input = Input{Piped: true}
	for i := 0; i < len(p.traps); i++ {
		for _, before := range in {
			var after states
			p.when(true, func() { after = p.text(p.traps[i].text, states{before}).all() })
			if !p.traps[i].atExit && slices.ContainsFunc(after, func(s *state) bool { return !s.equal(before) }) {
				p.doubt("it has a trap that can change what runs")
			}
		}
	}
}
