package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An outcome is the states that a command may leave, by its exit status.
type outcome struct{ ok, failed states }

func either(in states) outcome { return outcome{in, in} }

func (o outcome) all() states { return union(o.ok, o.failed) }

func (o outcome) or(other outcome) outcome {
	return outcome{union(o.ok, other.ok), union(o.failed, other.failed)}
}

// when reads something that depends on a condition, if conditional is set.
func (p *process) when(conditional bool, read func()) {
	if conditional {
		p.conditions++
		defer func() { p.conditions-- }()
	}
	read()
}

func (p *process) branch(list []*syntax.Stmt, in states) (out outcome) {
	p.when(true, func() { out = p.list(list, in) })
	return out
}

// apart reads something that has no effect on what follows, as a subshell has none.
func (p *process) apart(read func()) {
	ended, jumps, returns := p.mayHaveEnded, p.jumps, p.returns
	read()
	p.mayHaveEnded, p.jumps, p.returns = ended, jumps, returns
}

// unreachable reads code that should not run, so that nothing can be hidden there.
func (p *process) unreachable(read func(states)) {
	p.apart(func() { p.when(true, func() { read(p.latest) }) })
}

func (p *process) list(list []*syntax.Stmt, in states) outcome {
	out := outcome{ok: in}
	for _, stmt := range list {
		out = p.stmt(stmt, out.all())
	}
	return out
}

func (p *process) stmt(stmt *syntax.Stmt, in states) (out outcome) {
	if len(in) == 0 {
		printed := p.printed
		p.unreachable(func(in states) { p.stmt(stmt, in) })
		p.printed = printed
		return out
	}
	if !p.Spend(len(in) * (20 + len(in[0].env.changed))) {
		return out
	}
	p.latest = in
	if p.traps != nil {
		p.sinceTrap = union(p.sinceTrap, in)
	}
	p.notePipeline(stmt, in[0])
	if !isPlain(stmt) {
		p.printed = append(p.printed, anyWord)
	}
	defer func(input Input) { p.input = input }(p.input)
	in, mayFail := p.redirect(stmt, in)
	if stmt.Background || stmt.Coprocess {
		p.apart(func() { p.command(stmt.Cmd, in) })
		return either(in)
	}
	out = p.command(stmt.Cmd, in)
	if mayFail {
		out.failed = union(out.failed, in)
	}
	if stmt.Negated {
		p.tests++
		return outcome{out.failed, out.ok}
	}
	return out
}

// isPlain reports whether a statement prints just what its commands print.
func isPlain(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return !stmt.Negated && !stmt.Background && (len(stmt.Redirs) == 0 || len(cmd.Args) > 0 && cmd.Args[0].Lit() == "cd")
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.AndStmt
	}
	return false
}

// redirect sets the input, and reports whether a file may fail to open, so that the command does not run.
func (p *process) redirect(stmt *syntax.Stmt, in states) (out states, mayFail bool) {
	for _, redirect := range stmt.Redirs {
		var inputs []Input
		in = p.expand(in, func(e *expander) {
			word, input := e.word(redirect.Word, asArgument), Input{Piped: true}
			switch redirect.Op {
			case syntax.Hdoc, syntax.DashHdoc:
				word = e.document(redirect)
				fallthrough
			case syntax.WordHdoc:
				input = Input{Text: word.Text + "\n", Piped: !word.Fixed}
			case syntax.RdrIn:
				if file := Resolve(e.at.dir, word.Text); file != "" && word.Fixed && !strings.HasPrefix(word.Text, "/dev/") {
					input = Input{File: file}
				} else if word.Text == "/dev/null" {
					input = Input{}
				}
				fallthrough
			default:
				mayFail = mayFail || !Among(word.Text, "/dev/null 1 2")
			}
			inputs = append(inputs, input)
			_, isPipe := redirect.Word.Parts[0].(*syntax.ProcSubst)
			isSecret := !word.Fixed && e.at.env.IsSecret(strings.Trim(word.Text, "${}")) // the command cannot choose where that leads
			if !isPipe && !isSecret && strings.Contains(redirect.Op.String(), ">") {
				p.Writes = append(p.Writes, Write{e.at.dir, word})
			}
		})
		if redirect.N != nil && strings.HasPrefix(redirect.N.Value, "{") {
			p.doubt("it names a file descriptor")
		}
		if redirect.N == nil && redirect.Op.String()[0] == '<' || redirect.N != nil && redirect.N.Value == "0" {
			p.input = inputs[0]
			if len(slices.Compact(inputs)) > 1 {
				p.input = Input{Piped: true}
			}
			if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 1 && call.Args[0].Lit() == "exec" {
				p.doubt("it replaces its own input")
			}
		}
	}
	return in, mayFail
}

// expand expands words in each state, and returns the states that this leaves.
func (p *process) expand(in states, do func(*expander)) (out states) {
	for _, s := range in {
		e := &expander{process: p, at: s}
		p.when(len(in) > 1, func() { do(e) })
		out = append(out, e.at)
	}
	return out
}

func (p *process) command(cmd syntax.Command, in states) (out outcome) {
	switch cmd := cmd.(type) {
	case nil:
		return either(in)
	case *syntax.CallExpr:
		return p.simple(in, cmd.Assigns, func(e *expander) []Word { return e.arguments(cmd.Args) })
	case *syntax.DeclClause:
		return p.simple(in, nil, func(e *expander) []Word { return e.declaration(cmd) })
	case *syntax.BinaryCmd:
		return p.binary(cmd, in)
	case *syntax.Block:
		return p.list(cmd.Stmts, in)
	case *syntax.Subshell:
		p.apart(func() { p.list(cmd.Stmts, in) })
		return either(in)
	case *syntax.IfClause:
		return p.ifClause(cmd, in)
	case *syntax.CaseClause:
		return p.caseClause(cmd, in)
	case *syntax.ForClause:
		return p.forClause(cmd, in)
	case *syntax.WhileClause:
		return p.loop(in, func(in states) states {
			in = p.list(cmd.Cond, in).all()
			return union(in, p.list(cmd.Do, in).all())
		})
	case *syntax.FuncDecl:
		return p.define(cmd, in)
	case *syntax.TimeClause:
		if cmd.Stmt == nil {
			return either(in)
		}
		return p.stmt(cmd.Stmt, in)
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		p.tests++
	default:
		p.skip("it uses a part of the shell that keygrant does not follow")
	}
	return either(p.expand(in, func(e *expander) { e.effects(cmd) }))
}

func (p *process) binary(cmd *syntax.BinaryCmd, in states) (out outcome) {
	tests := p.tests
	switch cmd.Op {
	case syntax.AndStmt:
		left := p.stmt(cmd.X, in)
		p.when(p.tests > tests, func() { out = p.stmt(cmd.Y, left.ok) })
		return out.or(outcome{failed: left.failed})
	case syntax.OrStmt:
		left := p.stmt(cmd.X, in)
		return p.branch([]*syntax.Stmt{cmd.Y}, left.failed).or(outcome{ok: left.ok})
	default:
		p.apart(func() { p.stmt(cmd.X, in) })
		p.input = Input{Piped: true}
		if _, isSimple := cmd.X.Cmd.(*syntax.CallExpr); isSimple {
			p.input.From = p.last
		}
		p.apart(func() { out = p.stmt(cmd.Y, in) })
		// Some shells run the last part themselves.
		return either(union(in, out.all()))
	}
}

func (p *process) ifClause(clause *syntax.IfClause, in states) outcome {
	condition := p.list(clause.Cond, in)
	out, otherwise := p.branch(clause.Then, condition.ok), outcome{ok: condition.failed}
	if clause.Else != nil {
		p.when(true, func() { otherwise = p.ifClause(clause.Else, condition.failed) })
	}
	return out.or(otherwise)
}

func (p *process) caseClause(clause *syntax.CaseClause, in states) (out outcome) {
	in = p.expand(in, func(e *expander) { e.word(clause.Word, asValue) })
	exhaustive := false
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			in = p.expand(in, func(e *expander) { e.effects(pattern) })
			exhaustive = exhaustive || pattern.Lit() == "*"
		}
		branch := p.branch(item.Stmts, in)
		out = out.or(branch)
		if item.Op != syntax.Break {
			in = union(in, branch.all())
		}
	}
	if !exhaustive {
		out.ok = union(out.ok, in)
	}
	return out
}

// forClause reads the body once for each item, if those can be listed.
func (p *process) forClause(clause *syntax.ForClause, in states) outcome {
	const maxItems = 32
	iter, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		in = p.expand(in, func(e *expander) { e.effects(clause.Loop) })
		return p.loop(in, func(in states) states { return p.list(clause.Do, in).all() })
	}
	var lists [][]Word
	in = p.expand(in, func(e *expander) {
		if iter.InPos.IsValid() {
			lists = append(lists, e.fields(iter.Items))
		} else {
			lists = append(lists, e.at.args)
		}
	})
	round := func(in states, item Word) states {
		return p.list(clause.Do, p.expand(in, func(e *expander) { e.at = p.assign(e.at, iter.Name.Value, item) })).all()
	}
	items := lists[0]
	if clause.Select || len(slices.CompactFunc(lists, slices.Equal)) > 1 || len(items) == 0 || len(items) > maxItems || slices.ContainsFunc(items, func(w Word) bool { return w.Splits }) {
		return p.loop(in, func(in states) states { return round(in, anyWord) })
	}
	start := len(p.jumps)
	for _, item := range items {
		in = union(round(in, item), p.jumps[start:])
	}
	return either(in)
}

// loop reads a body that runs any number of times, until no new state comes of it.
func (p *process) loop(in states, body func(states) states) outcome {
	start := len(p.jumps)
	for round, settled := 0, false; !settled && p.Spend(1); round++ {
		var next states
		p.when(true, func() { next = body(in) })
		next = union(in, next, p.jumps[start:])
		if round > 1 {
			next = next.merged()
		}
		settled = slices.EqualFunc(in, next, (*state).equal)
		in = next
	}
	return either(in)
}
