// Package shell reads a script without running it, to learn what it would start.
//
// It follows the flow of control with the set of states that the shell may be in:
// directory, variables, functions and arguments. Every branch is read. What only
// running would reveal is unknown, and is never guessed.
package shell

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"keygrant/internal/sys/disk"
)

const (
	// maxNesting bounds functions, sourced files and eval within each other.
	maxNesting = 8
	// maxDepth bounds the syntax tree, parts of which are walked once for each level above them.
	maxDepth = 200
	// budget bounds the work for one command with all its scripts, in bytes or thereabouts.
	budget = 4 << 20
)

// A Call is one start of a program.
type Call struct {
	Args []Word
	// Dir has no symbolic links in it. It is empty if only running would reveal it.
	Dir   string
	Env   Env
	Input Input
	// Maybe is set if it depends on a condition, rather than only on nothing failing before it.
	Maybe bool
	// Shell is the one that starts it, or "" for keygrant. On Windows each finds a program in its own way.
	Shell string
}

// Name returns the program's name as ProgramName gives it.
func (c Call) Name() string { return ProgramName(c.Args[0].Text) }

// With returns a call of args from the same place.
func (c Call) With(args ...Word) Call {
	c.Args = args
	return c
}

// An Input is where a call's standard input comes from, if not from the command's own.
type Input struct {
	// Piped is set for anything that cannot be read beforehand.
	Piped      bool
	File, Text string
	// From is the command that is piped in, if that is a simple one. Only its Args, Dir and Input are set.
	From *Call
}

// A Write is a file or directory that the command writes to, as it is named in Dir.
type Write struct {
	Dir  string
	File Word
}

// A Reading is what a command would start, and what it does with its data.
type Reading struct {
	Calls []Call
	// Open says why the command may start more than was seen. It is empty if it cannot.
	Open string
	// Skipped says why some of its text was not read, as after an error or at a limit. It is empty if none was.
	Skipped string

	Pipelines   [][]Stage
	Assignments []Assignment
	Writes      []Write
	// Texts holds every word and here-document.
	Texts []string
	// Expansions are those of cmd, and Unassigned the variables of PowerShell's own that a command reads and has not set.
	Expansions []Expansion
	Unassigned []string
}

// A Reader reads the scripts of one command, within one budget.
type Reader struct {
	Reading
	// Start is given each command, as one call for each state that the shell may be in. At first it adds them to Calls.
	Start func(alternatives []Call)
	// Source returns the file that a call of "." reads, if it can be read.
	Source func(Call) (name Word, text string, ok bool)
	// Computed is told of a command whose text only running would reveal.
	Computed func(why string)
	// Left is set by Start, after a script of cmd or PowerShell that ran within its caller, to where it left it.
	Left *Call

	ctx   context.Context
	spent int
}

// NewReader returns a Reader that stops when ctx ends.
func NewReader(ctx context.Context) *Reader {
	r := &Reader{ctx: ctx, Computed: func(string) {}}
	r.Start = func(calls []Call) { r.Calls = append(r.Calls, calls...) }
	r.Source = func(Call) (Word, string, bool) { return Word{}, "", false }
	return r
}

// Spend reports whether the reading can afford more work. A few variables that double
// each other, or scripts that run each other, would otherwise take any amount.
func (r *Reader) Spend(cost int) bool {
	r.spent += cost
	if r.ctx.Err() != nil {
		r.spent = budget + 1
	}
	if r.spent > budget {
		r.Open = "it is too intricate to follow"
		r.GiveUp(r.Open)
	}
	return r.spent <= budget
}

// GiveUp notes that some text is left unread.
func (r *Reader) GiveUp(why string) {
	r.Open, r.Skipped = cmp.Or(r.Open, why), cmp.Or(r.Skipped, why)
}

// A process is one shell that is being read.
type process struct {
	*Reader
	// isBash is unset for sh, which may or may not know bash's additions.
	isBash bool
	// name is $0, and file the script or sourced file that is being read.
	name, file Word
	input      Input
	functions  []function
	locals     []string
	// routines counts the part of nesting that return can leave.
	nesting, routines int

	// conditions counts the branches around the statement, and tests those evaluated so far.
	conditions, tests int
	// mayHaveEnded is set once the rest need not run, although nothing failed.
	mayHaveEnded bool
	// latest is where unreachable code is read from.
	latest states
	// jumps and returns are where a loop, and a function or sourced file, were left from.
	jumps, returns states
	traps          []trap
	sinceTrap      states
	// printed is the output so far of a command substitution, with an entry for each command.
	printed []Word
	// last is the simple command that was just read, unless it is a function or there were several ways to read it.
	last  *Call
	noted map[*syntax.Stmt]bool
}

// Script reads text as the named shell would. The call's Args are $0 and its arguments.
func (r *Reader) Script(shell, text string, call Call) {
	p := &process{Reader: r, isBash: !Among(shell, "sh dash ash"), name: call.Args[0], file: call.Args[0], input: call.Input, noted: map[*syntax.Stmt]bool{}}
	if Among(shell, "zsh ksh") { // they have variables of their own
		call.Env = call.Env.Opened()
	}
	p.latest, p.mayHaveEnded = states{first(call)}, call.Maybe
	p.readTraps(p.text(text, p.latest).all())
	for i := 0; i < len(p.functions); i++ {
		if !p.functions[i].called {
			p.unreachable(func(in states) { p.callFunction(i, []Word{anyWords}, in[0]) })
		}
	}
}

// doubt notes something that may do anything, so that nothing after it is certain.
func (p *process) doubt(why string) {
	p.Open = cmp.Or(p.Open, why)
	p.mayHaveEnded = true
}

// skip is doubt for text that is left unread.
func (p *process) skip(why string) {
	p.GiveUp(why)
	p.doubt(why)
}

// computed is doubt for a command that is put together as the shell runs.
func (p *process) computed(why string) {
	p.Computed(why)
	p.doubt(why)
}

func (p *process) text(text string, in states) outcome {
	if !p.Spend(100 + len(text)) {
		return outcome{}
	}
	file, err := parse(text, p.isBash)
	if err != nil && !p.isBash {
		if file, err = parse(text, true); err == nil {
			p.doubt("it gives sh a script that is written for bash")
		}
	}
	if err != nil {
		p.Texts = append(p.Texts, text) // the shell runs the lines before the error
		p.skip("it could not be parsed")
		return either(in)
	}
	return p.list(file.Stmts, in)
}

// nested reads a function, a sourced file or the text of eval.
func (p *process) nested(s *state, read func(states) outcome) outcome {
	if p.nesting == maxNesting {
		p.skip("it is nested too deeply to follow")
		return either(states{s})
	}
	p.nesting++
	defer func() { p.nesting-- }()
	return read(states{s})
}

// Within returns the path that name means in dir, going by the text alone.
func Within(dir, name string) string {
	name = Native(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// Resolve returns the file that the system opens for name in dir, or "" if there is
// none or dir is unknown. Unlike Within, it knows that link/.. need not be dir.
func Resolve(dir, name string) string {
	name = Native(name)
	if !filepath.IsAbs(name) {
		if dir == "" || isAdrift(name) {
			return ""
		}
		name = dir + string(filepath.Separator) + name
	}
	resolved, _ := disk.Resolve(name)
	return resolved
}

// Among reports whether word is one of words, which white space separates.
func Among(word, words string) bool {
	return strings.Contains(words, word) && slices.Contains(strings.Fields(words), word)
}
