package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxNesting limits how deeply functions, sourced files and eval can be nested.
const maxNesting = 8

// A shWalker reads one run of sh or bash.
type shWalker struct {
	*walker
	// isBash is false for sh, which may or may not support bash's extensions.
	isBash bool
	// file is the script or sourced file that is being read.
	file Word
	// functions holds every definition of each function.
	functions map[string][]*syntax.Stmt
	called    map[string]bool
	// candidates holds the literal values that each variable may have. It may have other values too.
	candidates map[string][]string
	// arguments are the possible value of "$@".
	arguments []Word
	// atExit holds the traps, and the functions that are never visibly called.
	// They may run in any directory that the shell has been in.
	atExit  []func()
	nesting int
	// commands and vars list everything that has been read so far. A Stage takes a slice of each.
	commands [][]Word
	vars     []string
	// last is the simple command that was just read.
	last []Call
	// conditions counts the commands that are expected to fail sometimes, such as test.
	conditions int
}

// Script reads text as the named shell would. call.Args holds $0 and the script's arguments.
func (r *Reader) Script(shell, text string, call Call) {
	if !r.Spend(16 * len(call.Args)) {
		return
	}
	s := &shWalker{walker: r.newWalker("sh", call), isBash: !OneOf(shell, "sh", "dash", "ash"), file: call.Args[0]}
	s.functions, s.called, s.candidates = map[string][]*syntax.Stmt{}, map[string]bool{}, map[string][]string{}
	s.withArguments(call.Args, func() {
		s.subshell(func() { s.walkText(text) })
	})
}

func (s *shWalker) walkText(text string) {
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

// subshell calls walk, and then undoes its changes to the variables and the directory.
func (s *shWalker) subshell(walk func()) {
	before, exits := *s.walker, len(s.atExit)
	s.mayStopEarly(walk)
	for i := exits; i < len(s.atExit) && s.Spend(100); i++ {
		s.conditionally(s.atExit[i])
	}
	*s.walker, s.atExit = before, s.atExit[:exits]
}

func (s *shWalker) list(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		s.statement(stmt)
	}
}

// operands splits stmt at the given operators. If it has none of them, the result is stmt alone.
func operands(stmt *syntax.Stmt, operators ...string) []*syntax.Stmt {
	if joined, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && slices.Contains(operators, joined.Op.String()) {
		return append(operands(joined.X, operators...), operands(joined.Y, operators...)...)
	}
	return []*syntax.Stmt{stmt}
}

func (s *shWalker) statement(stmt *syntax.Stmt) {
	if !s.Spend(20 + s.at.Env.size/4) {
		return
	}
	if stmt.Negated {
		s.conditions++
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

func (s *shWalker) stage(stmt *syntax.Stmt) Stage {
	commands, vars, input := len(s.commands), len(s.vars), s.at.Input
	file := s.redirect(stmt.Redirs, &s.at.Input)
	from := s.at.Input.File
	if stmt.Redirs == nil {
		s.command(stmt)
	} else { // a redirection may fail
		s.mayStopEarly(func() { s.command(stmt) })
	}
	s.at.Input = input
	s.Spend(len(s.commands) - commands + len(s.vars) - vars)
	return Stage{Commands: s.commands[commands:], Vars: s.vars[vars:], File: file, Input: from}
}

// redirect applies redirections to input, and returns the file that standard output goes to, or "".
func (s *shWalker) redirect(redirects []*syntax.Redirect, input *Input) (output string) {
	for _, redirect := range redirects {
		word, operator := s.word(redirect.Word, asValue), redirect.Op.String()
		to := Input{Piped: true}
		switch {
		case operator[0] != '<':
			s.recordWrite(word)
			if operator != ">&" && (redirect.N == nil || redirect.N.Value == "1") {
				output = word.Text
			}
			continue
		case OneOf(operator, "<<", "<<-"):
			word = s.hereDocument(redirect)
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

func (s *shWalker) command(stmt *syntax.Stmt) {
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		s.simpleCommand(cmd)
	case *syntax.DeclClause:
		s.declaration(cmd)
	case *syntax.Block:
		s.list(cmd.Stmts)
	case *syntax.Subshell:
		s.subshell(func() { s.list(cmd.Stmts) })
	case *syntax.BinaryCmd:
		s.andOr(stmt, cmd)
	case *syntax.WhileClause:
		s.inLoop(func() { s.list(slices.Concat(cmd.Cond, cmd.Do)) })
	case *syntax.ForClause:
		s.walkOther(cmd.Loop)
		s.inLoop(func() { s.list(cmd.Do) })
	case *syntax.FuncDecl:
		s.defineFunction(cmd)
	case *syntax.CoprocClause:
		s.MarkSkipped("it uses coproc")
	default:
		s.conditions++
		s.walkOther(cmd)
	}
}

func (s *shWalker) defineFunction(decl *syntax.FuncDecl) {
	if decl.Name == nil { // zsh runs it at once, and the parser accepts it for any shell
		s.MarkSkipped("it has a function with no name")
		return
	}
	name := decl.Name.Value
	s.functions[name] = append(s.functions[name], decl.Body)
	s.atExit = append(s.atExit, func() {
		if !s.called[name] {
			s.callFunction(name)
		}
	})
}

// callFunction reads every definition of a function, as if it stood at the place of the call.
func (s *shWalker) callFunction(name string) {
	bodies := s.functions[name]
	s.functions[name], s.called[name] = nil, true // this ends recursion
	if s.nesting++; s.nesting > maxNesting {
		s.MarkSkipped("it is nested too deeply to follow")
	} else {
		s.conditionally(func() { s.list(bodies) })
	}
	s.functions[name] = append(bodies, s.functions[name]...)
	s.nesting--
}

// andOr reads a list of commands joined by && or ||.
// A command after && counts as certain to run, unless a condition such as test comes before it.
func (s *shWalker) andOr(stmt *syntax.Stmt, cmd *syntax.BinaryCmd) {
	if cmd.Op == syntax.OrStmt {
		s.statement(cmd.X)
		s.conditionally(func() { s.statement(cmd.Y) })
		return
	}
	chain, conditions, outer := operands(stmt, "&&"), s.conditions, s.at.Maybe
	s.statement(chain[0])
	s.mayStopEarly(func() {
		for _, next := range chain[1:] {
			s.at.Maybe = outer || s.conditions > conditions
			s.statement(next)
		}
	})
	s.at.Maybe = outer
}

// walkOther finds the commands inside any other syntax, and marks each variable that it could set as unknown.
func (s *shWalker) walkOther(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfClause:
			for ; node != nil; node = node.Else {
				s.conditionally(func() { s.list(slices.Concat(node.Cond, node.Then)) })
			}
			return false
		case *syntax.Stmt:
			s.conditionally(func() { s.statement(node) })
			return false
		case *syntax.Word:
			s.word(node, asValue)
			return false
		case *syntax.WordIter:
			s.markUnknown(node.Name.Value)
			for _, item := range node.Items {
				s.addCandidate(node.Name.Value, s.word(item, asArgument))
			}
			return false
		case *syntax.BinaryArithm, *syntax.UnaryArithm:
			for part := range syntax.Preorder(node) {
				if name, ok := part.(*syntax.Lit); ok && s.Spend(4) {
					s.markUnknown(name.Value)
				}
			}
		}
		return s.Spend(4)
	})
}
