package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxNesting bounds sourced files and eval within each other.
const maxNesting = 8

// An sh is one run of sh or bash. It follows no call of a function, and tells no branch from another.
type sh struct {
	*walker
	// isBash is unset for sh, which may or may not know bash's additions.
	isBash bool
	// file is the script or sourced file that is being read.
	file      Word
	functions map[string]bool
	// candidates holds each written-out value that a variable is given anywhere. It may have others too.
	candidates map[string][]string
	// last holds what is read when the script ends, and isMuted is set during its first reading.
	last    []func()
	isMuted bool
	nesting int
	// commands and vars log what has been read, so that a stage of a pipeline is a part of each.
	commands [][]Word
	vars     []string
	// tests counts the commands whose job is to fail at times.
	tests int
}

// Script reads text as the named shell would. The call's Args are $0 and any arguments.
func (r *Reader) Script(shell, text string, call Call) {
	s := &sh{
		walker: r.newWalker("sh", call), isBash: !Among(shell, "sh dash ash"), file: call.Args[0],
		functions: map[string]bool{}, candidates: map[string][]string{},
	}
	s.offerArguments(call.Args)
	s.text(text)
	for i := 0; i < len(s.last) && s.Spend(100); i++ {
		s.last[i]()
	}
}

func (s *sh) offerArguments(args []Word) {
	s.offer("@", Joined(args[1:]))
	for i, arg := range args[1:] {
		s.offer(strconv.Itoa(i+1), arg)
	}
}

func (s *sh) text(text string) {
	if !s.Spend(100 + len(text)) {
		return
	}
	file, err := parse(text, s.isBash)
	if err != nil && !s.isBash {
		s.Doubt("it gives sh a script that sh may not understand")
		file, err = parse(text, true)
	}
	if err != nil || s.nesting == maxNesting {
		s.Texts = append(s.Texts, text) // the shell runs the lines before the error
		s.GiveUp("it could not be parsed")
		return
	}
	s.nesting++
	s.list(file.Stmts)
	s.nesting--
}

// anyTime reads a function or a trap, which may run at any later point: now for what it changes, and last for what it starts.
func (s *sh) anyTime(walk func()) {
	widen, wasMuted, visits := s.mark(), s.isMuted, len(s.anywhere)
	s.anywhere = append(s.anywhere, s.dirs...)
	s.isMuted = true
	s.repeated(walk)
	s.isMuted = wasMuted
	s.last = append(s.last, func() {
		widen()
		s.moveTo(s.anywhere[visits:]...)
		s.at.Input = Input{Piped: true}
		s.maybe(walk)
	})
}

// subshell walks text whose change of directory ends with it.
func (s *sh) subshell(walk func()) {
	dirs, visits, widen := s.dirs, len(s.visited), s.mark()
	walk()
	widen()
	s.dirs, s.visited = dirs, s.visited[:visits]
}

func (s *sh) list(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		s.pipeline(stmt)
	}
}

// operands returns the statements that an operator joins, or stmt alone.
func operands(stmt *syntax.Stmt, operators string) []*syntax.Stmt {
	if joined, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && Among(joined.Op.String(), operators) {
		return append(operands(joined.X, operators), operands(joined.Y, operators)...)
	}
	return []*syntax.Stmt{stmt}
}

func (s *sh) pipeline(stmt *syntax.Stmt) {
	if stmt.Negated {
		s.tests++
	}
	var stages []Stage
	parts, outer := operands(stmt, "| |&"), s.at.Input
	for _, part := range parts {
		commands, vars, file := len(s.commands), len(s.vars), s.redirect(part.Redirs)
		switch walk := func() { s.command(part) }; {
		case !s.Spend(20):
		case len(parts) > 1 || stmt.Background:
			s.subshell(walk)
		case part.Redirs != nil: // one may fail
			widen := s.mark()
			walk()
			widen()
		default:
			walk()
		}
		stage, next := Stage{Commands: s.commands[commands:], Vars: s.vars[vars:], File: file}, Input{Piped: true}
		_, isSimple := part.Cmd.(*syntax.CallExpr)
		isOne := len(stage.Commands) == 1 && len(s.dirs) == 1
		if isSimple && isOne && !s.functions[stage.Commands[0][0].Text] {
			next.From = &s.calls(stage.Commands[0])[0]
		}
		if s.at.Input = next; isSimple || file != "" || len(parts) > 1 {
			s.Spend(len(stage.Commands) + len(stage.Vars))
			stages = append(stages, stage)
		}
	}
	s.Pipelines, s.at.Input = append(s.Pipelines, stages), outer
}

// redirect sets the input, and returns the file that standard output goes to.
func (s *sh) redirect(redirects []*syntax.Redirect) (output string) {
	for _, redirect := range redirects {
		word, operator := s.word(redirect.Word, asValue), redirect.Op.String()
		if delimiter := redirect.Word.Lit(); Among(operator, "<< <<-") {
			where := inDocument
			if delimiter == "" || strings.Contains(delimiter, `\`) {
				where = verbatim
			}
			word = s.word(redirect.Hdoc, where)
		}
		switch {
		case operator[0] != '<':
			s.write(word)
			if operator != ">&" && (redirect.N == nil || redirect.N.Value == "1") {
				output = word.Text
			}
		case redirect.N != nil && redirect.N.Value != "0":
		case Among(operator, "<< <<- <<<"):
			s.at.Input = Input{Text: word.Text, Piped: !word.Fixed}
		default:
			s.at.Input = Input{Piped: true}
			if operator == "<" && word.Fixed && len(s.dirs) == 1 {
				path := Resolve(s.dirs[0], word.Text)
				s.at.Input = Input{File: path, Piped: path == ""}
			}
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
		s.chain(operands(stmt, cmd.Op.String()), cmd.Op == syntax.OrStmt)
	case *syntax.WhileClause, *syntax.ForClause:
		s.repeated(func() { s.inside(cmd) })
	case *syntax.FuncDecl:
		s.functions[cmd.Name.Value] = true
		s.anyTime(func() { s.pipeline(cmd.Body) })
	case *syntax.CoprocClause:
		s.GiveUp("it uses coproc")
	default:
		s.tests++
		s.maybe(func() { s.inside(cmd) })
	}
}

// chain reads commands that one operator joins. What follows && counts as sure to run, unless a test comes before it.
func (s *sh) chain(stmts []*syntax.Stmt, isOr bool) {
	tests, outer := s.tests, s.at.Maybe
	s.pipeline(stmts[0])
	defer s.mark()()
	for _, next := range stmts[1:] {
		s.at.Maybe = outer || isOr || s.tests > tests
		s.pipeline(next)
	}
	s.at.Maybe = outer
}

// inside lists the commands and words in any other syntax, and forgets each variable that it could set.
func (s *sh) inside(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			s.maybe(func() { s.pipeline(node) })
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
