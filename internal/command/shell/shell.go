// Package shell lists the commands in a script of sh, cmd or PowerShell, without running it.
//
// It decides no condition and computes nothing. Each command is listed with every directory that it could be in.
// A word is known only if it is written out, or is a name for such a word. All else is unknown, and is never guessed.
package shell

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// budget bounds the work for one command with all its scripts, in bytes or thereabouts.
const budget = 4 << 20

// A Word is an argument with its quotes removed.
type Word struct {
	// Text has ${NAME} or ${…} in place of what only running would reveal.
	Text  string
	Fixed bool
	// Splits is set if it may turn out to be any number of words.
	Splits bool
}

// Unknown stands for any number of words that only running would reveal.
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

// JoinWords returns words with spaces between them, as eval takes them.
func JoinWords(words []Word) Word {
	joined := Literal(strings.Join(Texts(words), " "))
	for _, word := range words {
		joined.Fixed = joined.Fixed && word.Fixed
	}
	return joined
}

// Vars returns the variables that stand for the unknown parts of a word. A part that is no variable's value is "…".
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
	// Dir has no symbolic links in it. It is empty if only running would reveal it.
	Dir   string
	Env   Env
	Input Input
	// Maybe is set unless the call is made whenever nothing before it fails.
	Maybe bool
	// IsVariant is set if it is only one of the things that another call, which is not known in full, may turn out to be.
	IsVariant bool
	// Shell is the one that starts it, or "" for keygrant. On Windows each finds a program in its own way.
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
	// From is the command that is piped in, if that is a simple one.
	From *Call
}

// A Write is a file or directory that the command writes to, as it is named in Dir.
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
	// File is where its standard output is redirected, and Input the file that its input is, if they are.
	File, Input string
}

// An Assignment is NAME=value. The name of one of PowerShell's own variables begins with $.
type Assignment struct {
	Name  string
	Value Word
}

// An Expansion is a variable whose value cmd puts into a line, and then parses.
type Expansion struct {
	// Name is empty for a value that may have been made from any secret.
	Name   string
	Quoted bool
}

// A Summary is what a command would start, and what it does with its data.
type Summary struct {
	Calls []Call
	// Unpinned says why the command may start more than is listed. It is empty if it cannot.
	Unpinned string
	// Skipped says why some of its text was not read, as after an error or at a limit. It is empty if none was.
	Skipped string

	Pipelines   [][]Stage
	Assignments []Assignment
	Writes      []Write
	// Texts holds every word and here-document.
	Texts      []string
	Expansions []Expansion
}

// Handler is how a Reader reaches beyond the text that it is given.
type Handler interface {
	// Start is given each command that is not the shell's own, as one call for each directory that it could be in.
	Start(alternatives []Call)
	// Source returns the file that a call of "." reads, and its text, or "" if it cannot be read.
	Source(call Call) (path, text string)
	// MarkDynamic is told of a command whose text only running would reveal.
	MarkDynamic(why string)
}

// A Reader reads the scripts of one command, within one budget.
type Reader struct {
	Summary
	files Handler
	ctx   context.Context
	spent int
	// left is where the last batch file or PowerShell script ended. It leaves a caller of its own kind there.
	left *walker
}

// NewReader returns a Reader that stops when ctx ends.
func NewReader(ctx context.Context, files Handler) *Reader { return &Reader{ctx: ctx, files: files} }

// Spend reports whether the reading can afford more work. Scripts that run each other would otherwise take any amount.
func (r *Reader) Spend(cost int) bool {
	r.spent += cost
	if r.spent > budget || r.ctx.Err() != nil {
		r.MarkSkipped("it is too intricate to follow")
		return false
	}
	return true
}

// MarkUnpinned notes that the command may start more than is listed.
func (r *Reader) MarkUnpinned(why string) { r.Unpinned = cmp.Or(r.Unpinned, why) }

// MarkSkipped is Doubt for text that is left unread.
func (r *Reader) MarkSkipped(why string) {
	r.MarkUnpinned(why)
	r.Skipped = cmp.Or(r.Skipped, why)
}

// OneOf reports whether word equals any of words.
func OneOf(word string, words ...string) bool { return slices.Contains(words, word) }
