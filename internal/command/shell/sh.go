package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxNesting bounds functions, sourced files and eval within each other.
const maxNesting = 8

// An sh is one run of sh or bash.
type sh struct {
	*walker
	// isBash is unset for sh, which may or may not know bash's additions.
	isBash bool
	// file is the script or sourced file that is being read.
	file Word
	// functions holds each definition of a name.
	functions map[string][]*syntax.Stmt
	called    map[string]bool
	// candidates holds each written-out value that a variable may have. It may have others too.
	candidates map[string][]string
	// arguments are what "$@" may be.
	arguments []Word
	// atExit holds the traps, and the functions that nothing is seen to call. They may run wherever the shell has been.
	atExit  []func()
	nesting int
	// commands and vars log what has been read, so that a stage of a pipeline is a part of each.
	commands [][]Word
	vars     []string
	// last is the simple command that was just read.
	last []Call
	// tests counts the commands whose job is to fail at times.
	tests int
}

// Script reads text as the named shell would. The call's Args are $0 and any arguments.
func (r *Reader) Script(shell, text string, call Call) {
	if !r.Spend(16 * len(call.Args)) {
		return
	}
	s := &sh{walker: r.newWalker("sh", call), isBash: !OneOf(shell, "sh", "dash", "ash"), file: call.Args[0]}
	s.functions, s.called, s.candidates = map[string][]*syntax.Stmt{}, map[string]bool{}, map[string][]string{}
	s.withArguments(call.Args, func() {
		s.subshell(func() { s.text(text) })
	})
}

func (s *sh) text(text string) {
	if !s.Spend(100 + len(text)) {
		return
	}
	if s.nesting >= maxNesting {
		s.MarkSkipped("it is nested too deeply to follow")
		return
	}
	file, err := parse(text, s.isBash)
	if err != nil && !s.isBash {
		s.MarkUnpinned("it gives sh a script that sh may not understand")
		file, err = parse(text, true)
	}
	if err != nil {
		s.Texts = append(s.Texts, text) // the shell runs the lines before the error
		s.MarkSkipped("it could not be parsed")
		return
	}
	s.nesting++
	s.list(file.Stmts)
	s.nesting--
}

// subshell walks text whose changes end with it.
func (s *sh) subshell(walk func()) {
	before, exits := *s.walker, len(s.atExit)
	s.partly(walk)
	for i := exits; i < len(s.atExit) && s.Spend(100); i++ {
		s.maybe(s.atExit[i])
	}
	*s.walker, s.atExit = before, s.atExit[:exits]
}

func (s *sh) list(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		s.statement(stmt)
	}
}

// operands returns the statements that an operator joins, or stmt alone.
func operands(stmt *syntax.Stmt, operators ...string) []*syntax.Stmt {
	if joined, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && slices.Contains(operators, joined.Op.String()) {
		return append(operands(joined.X, operators...), operands(joined.Y, operators...)...)
	}
	return []*syntax.Stmt{stmt}
}

func (s *sh) statement(stmt *syntax.Stmt) {
	if !s.Spend(20 + s.at.Env.size/4) {
		return
	}
	if stmt.Negated {
		s.tests++
	}
	parts := operands(stmt, "|", "|&")
	if len(parts) == 1 && !stmt.Background {
		stage := s.stage(stmt)
		if _, isSimple := stmt.Cmd.(*syntax.CallExpr); isSimple || stmt.Redirs != nil {
			s.Pipelines = append(s.Pipelines, []Stage{stage})
		}
		return
	}
	var pipeline []Stage
	input := s.at.Input
	for _, part := range parts {
		s.subshell(func() {
			s.at.Input = input
			s.last = nil
			pipeline, input = append(pipeline, s.stage(part)), Input{Piped: true}
			if _, isSimple := part.Cmd.(*syntax.CallExpr); isSimple && len(s.last) == 1 && !s.last[0].IsFunction {
				input.From = &s.last[0]
			}
		})
	}
	s.Pipelines = append(s.Pipelines, pipeline)
}

func (s *sh) stage(stmt *syntax.Stmt) Stage {
	commands, vars, input := len(s.commands), len(s.vars), s.at.Input
	file := s.redirect(stmt.Redirs, &s.at.Input)
	from := s.at.Input.File
	if stmt.Redirs == nil {
		s.command(stmt)
	} else { // a redirection may fail
		s.partly(func() { s.command(stmt) })
	}
	s.at.Input = input
	s.Spend(len(s.commands) - commands + len(s.vars) - vars)
	return Stage{Commands: s.commands[commands:], Vars: s.vars[vars:], File: file, Input: from}
}

// redirect sets the input, and returns the file that standard output goes to.
func (s *sh) redirect(redirects []*syntax.Redirect, input *Input) (output string) {
	for _, redirect := range redirects {
		word, operator := s.word(redirect.Word, asValue), redirect.Op.String()
		to := Input{Piped: true}
		switch {
		case operator[0] != '<':
			s.write(word)
			if operator != ">&" && (redirect.N == nil || redirect.N.Value == "1") {
				output = word.Text
			}
			continue
		case OneOf(operator, "<<", "<<-"):
			word = s.document(redirect)
			fallthrough
		case operator == "<<<":
			to = Input{Text: word.Text, Piped: !word.Fixed}
		case operator == "<" && word.Fixed && len(s.dirs) == 1:
			if path := Resolve(s.dirs[0], word.Text); path != "" {
				to = Input{File: path}
			}
		}
		if redirect.N == nil || redirect.N.Value == "0" {
			*input = to
		}
	}
	return output
}

func (s *sh) command(stmt *syntax.Stmt) {
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		s.simple(cmd)
	case *syntax.DeclClause:
		s.declaration(cmd)
	case *syntax.Block:
		s.list(cmd.Stmts)
	case *syntax.Subshell:
		s.subshell(func() { s.list(cmd.Stmts) })
	case *syntax.BinaryCmd:
		s.andOr(stmt, cmd)
	case *syntax.WhileClause:
		s.repeated(func() { s.list(slices.Concat(cmd.Cond, cmd.Do)) })
	case *syntax.ForClause:
		s.inside(cmd.Loop)
		s.repeated(func() { s.list(cmd.Do) })
	case *syntax.FuncDecl:
		name := cmd.Name.Value
		s.functions[name] = append(s.functions[name], cmd.Body)
		s.atExit = append(s.atExit, func() {
			if !s.called[name] {
				s.function(name)
			}
		})
	case *syntax.CoprocClause:
		s.MarkSkipped("it uses coproc")
	default:
		s.tests++
		s.inside(cmd)
	}
}

// function reads the bodies of one in place.
func (s *sh) function(name string) {
	bodies := s.functions[name]
	s.functions[name], s.called[name] = nil, true // so that one that calls itself ends
	if s.nesting++; s.nesting > maxNesting {
		s.MarkSkipped("it is nested too deeply to follow")
	} else {
		s.maybe(func() { s.list(bodies) })
	}
	s.functions[name] = append(bodies, s.functions[name]...)
	s.nesting--
}

// andOr takes what follows && as sure to run, unless a test comes before it.
func (s *sh) andOr(stmt *syntax.Stmt, cmd *syntax.BinaryCmd) {
	if cmd.Op == syntax.OrStmt {
		s.statement(cmd.X)
		s.maybe(func() { s.statement(cmd.Y) })
		return
	}
	chain, tests, outer := operands(stmt, "&&"), s.tests, s.at.Maybe
	s.statement(chain[0])
	s.partly(func() {
		for _, next := range chain[1:] {
			s.at.Maybe = outer || s.tests > tests
			s.statement(next)
		}
	})
	s.at.Maybe = outer
}

// inside walks any other syntax for the commands in it, and forgets each variable that it could set.
func (s *sh) inside(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfClause:
			for ; node != nil; node = node.Else {
				s.maybe(func() { s.list(slices.Concat(node.Cond, node.Then)) })
			}
			return false
		case *syntax.Stmt:
			s.maybe(func() { s.statement(node) })
			return false
		case *syntax.Word:
			s.word(node, asValue)
			return false
		case *syntax.WordIter:
			s.forget(node.Name.Value)
			for _, item := range node.Items {
				s.offer(node.Name.Value, s.word(item, asArgument))
			}
			return false
		case *syntax.BinaryArithm, *syntax.UnaryArithm:
			for part := range syntax.Preorder(node) {
				if name, ok := part.(*syntax.Lit); ok && s.Spend(4) {
					s.forget(name.Value)
				}
			}
		}
		return s.Spend(4)
	})
}
