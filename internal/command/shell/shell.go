// Package shell lists the commands in a script for sh, cmd or PowerShell, without running it.
//
// It evaluates no conditions. Each command is listed once for every directory that it could run in.
// A word is known only if it is a literal, or a variable that was set to one. Everything else is unknown, and is never guessed.
package shell

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// budget limits the work for one command with all its scripts. The unit is roughly one byte read.
const budget = 4 << 20

// A Word is an argument with its quotes removed.
type Word struct {
	// Text has ${NAME} or ${…} in place of each part that is known only at run time. Fixed is set if there is no such part.
	Text  string
	Fixed bool
	// Splits is set if it may expand to any number of words.
	Splits bool
}

// Unknown stands for any number of words that are known only at run time.
var Unknown = Word{Text: "${…}", Splits: true}

// Literal returns text as a fixed word.
func Literal(text string) Word { return Word{Text: text, Fixed: true} }

func variableWord(name string) Word { return Word{Text: "${" + name + "}"} }

// Words returns texts as fixed words.
func Words(texts ...string) (words []Word) {
	for _, text := range texts {
		words = append(words, Literal(text))
	}
	return words
}

// Texts returns the text of each word.
func Texts(words []Word) (texts []string) {
	for _, word := range words {
		texts = append(texts, word.Text)
	}
	return texts
}

// JoinWords joins words with spaces, as eval does.
func JoinWords(words []Word) Word {
	joined := Literal(strings.Join(Texts(words), " "))
	for _, word := range words {
		joined.Fixed = joined.Fixed && word.Fixed
	}
	return joined
}

// Vars returns the names of the variables in the unknown parts of a word. An unknown part that is not a variable is "…".
func (w Word) Vars() (names []string) {
	if w.Fixed {
		return nil
	}
	for _, rest := range strings.Split(w.Text, "${")[1:] {
		name, _, _ := strings.Cut(rest, "}")
		names = append(names, name)
	}
	return names
}

// A Call is one start of a program.
type Call struct {
	Args []Word
	// Dir has no symbolic links in it. It is empty if it is known only at run time.
	Dir   string
	Env   Env
	Input Input
	// Maybe is set if the call depends on a condition, other than that the commands before it succeed.
	Maybe bool
	// IsVariant is set if this is only one possible form of another call that is not fully known.
	IsVariant bool
	// Shell is the shell that starts it, or "" for keygrant. On Windows, each shell finds programs in its own way.
	Shell string
	// IsFunction is set if the script has a function of that name, whose commands are listed too.
	IsFunction bool
	// pwd is Dir as the shell names it, with its links.
	pwd string
}

// Name returns the program's name as ProgramName gives it.
func (c Call) Name() string { return ProgramName(c.Args[0].Text) }

// Index returns the position of the first argument that is one of words, or -1.
func (c Call) Index(words ...string) int {
	return slices.IndexFunc(c.Args, func(arg Word) bool { return slices.Contains(words, arg.Text) })
}

// Has reports whether any argument is one of words.
func (c Call) Has(words ...string) bool { return c.Index(words...) >= 0 }

// With returns a copy of the call with other arguments.
func (c Call) With(args ...Word) Call {
	c.Args = args
	return c
}

// An Input says where a call's standard input comes from. The zero Input is the whole command's input.
type Input struct {
	// Piped is set for any input that cannot be read in advance.
	Piped      bool
	File, Text string
	// From is the command that is piped in, if that is a simple one.
	From *Call
}

// A Write is a file or directory that the command writes to. File is relative to Dir.
type Write struct {
	Dir  string
	File Word
}

// A Stage is one part of a pipeline, which may be a group of commands.
type Stage struct {
	// Commands holds the words of each simple command in it, builtins included.
	Commands [][]Word
	// Vars are the variables that it expands, in its arguments and its input.
	Vars []string
	// File is the file that its output is redirected to, and Input is the file that it reads. Each may be empty.
	File, Input string
}

// An Assignment is NAME=value. The name of a PowerShell variable begins with $.
type Assignment struct {
	Name  string
	Value Word
}

// An Expansion is a variable whose value cmd inserts into a line before it parses the line.
type Expansion struct {
	// Name is empty for a value that may have been made from any secret.
	Name   string
	Quoted bool
}

// A Summary lists what a command would start, and what it does with its data.
type Summary struct {
	Calls []Call
	// Unpinned says why the command may start more than is listed. It is empty if the list is complete.
	Unpinned string
	// Skipped says why some text was not read, such as an error or a limit. It is empty if all of it was read.
	Skipped string

	Pipelines   [][]Stage
	Assignments []Assignment
	Writes      []Write
	// Texts holds every word and here-document.
	Texts      []string
	Expansions []Expansion
}

// A Handler does the work that a Reader cannot do from the text alone.
type Handler interface {
	// Start is called for each command that is not built into the shell, with one call for each directory that it could run in.
	Start(alternatives []Call)
	// Source returns the file that a call of "." reads, and its text, or "" if it cannot be read.
	Source(call Call) (path, text string)
	// MarkDynamic is called for a command whose text is known only at run time.
	MarkDynamic(why string)
}

// A Reader reads the scripts of one command, within one budget.
type Reader struct {
	Summary
	handler Handler
	ctx     context.Context
	spent   int
	// lastScript is the state at the end of the last batch file or PowerShell script. A caller in the same shell inherits it.
	lastScript *walker
}

// NewReader returns a Reader that stops when ctx ends.
func NewReader(ctx context.Context, handler Handler) *Reader {
	return &Reader{ctx: ctx, handler: handler}
}

// Spend charges cost to the budget, and reports whether work may go on.
// Without a budget, scripts that run each other could take any amount of time.
func (r *Reader) Spend(cost int) bool {
	r.spent += cost
	if r.spent > budget || r.ctx.Err() != nil {
		r.MarkSkipped("it is too complex to analyze")
		return false
	}
	return true
}

// MarkUnpinned records why the command may start more than is listed. Such a command gets no grant. The first reason is kept.
func (r *Reader) MarkUnpinned(why string) { r.Unpinned = cmp.Or(r.Unpinned, why) }

// MarkSkipped is MarkUnpinned for text that was not read. It also causes a warning.
func (r *Reader) MarkSkipped(why string) {
	r.MarkUnpinned(why)
	r.Skipped = cmp.Or(r.Skipped, why)
}

// OneOf reports whether word equals any of words.
func OneOf(word string, words ...string) bool { return slices.Contains(words, word) }
