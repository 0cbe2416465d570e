package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	cmdQuoting  = regexp.MustCompile(`(?s)"([^"]*)"?|\^(.)`)
	cmdVariable = regexp.MustCompile(`%%|%\*|%(~[a-zA-Z]*)?\d|%[^%\n]+%`)
	cmdComment  = regexp.MustCompile(`(?im)^[ \t@]*(rem([ \t].*)?|::.*)$`)
	cmdRedirect = regexp.MustCompile(`^\d?[<>]`)
	// cmdName matches a name that cmd takes whole. To it, cd.. and node,x are two words.
	cmdName = regexp.MustCompile(`^[^,;=]*$`)
	cmdGlue = regexp.MustCompile(`^(cd|chdir|pushd|call|set|start|for|if|goto|path|copy|move)[./\\:+\[\]]|^[a-z]:$`)
)

const (
	cmdInert   = "echo echo. echo: type dir del erase mkdir md rmdir rd cls title pause ver color"
	cmdDynamic = "path for start shift assoc ftype mklink dpath"
	// cmdOwn are the variables that cmd works out by itself.
	cmdOwn = "ERRORLEVEL RANDOM DATE TIME CMDCMDLINE CMDEXTVERSION __CD__ __APPDIR__"
)

// A batch is one run of cmd: a batch file, or a line such as a package's script.
type batch struct {
	place
	from   Call
	isFile bool
	// skipped holds the states in which the rest of the line may be passed over.
	skipped  []Call
	pipeline []Stage
}

// Cmd reads text as Windows's cmd would, and returns where it leaves its caller. A batch file's
// Args are its path and its arguments. Those of a line that is given to cmd are added to the line.
func (r *Reader) Cmd(text string, from Call, isFile bool) (left Call) {
	from.Shell = "cmd"
	b := &batch{place: place{Reader: r, at: from}, from: from, isFile: isFile}
	text = cmdComment.ReplaceAllString(strings.ReplaceAll(text, "\r", ""), "")
	if strings.ContainsAny(text, "\x00\x1a") {
		b.skip("it could not be parsed")
	}
	pending := ""
	for line := range strings.Lines(text) {
		pending += line
		if !r.Spend(100 + 4*len(pending)) {
			return from
		}
		// cmd expands the variables of a whole block before it runs any of it.
		if _, isWhole := splitCmd(pending); isWhole {
			b.line(pending)
			pending = ""
		}
	}
	b.line(pending)
	b.orElse(from) // it may have ended early, or used setlocal
	return b.at
}

// expand replaces the variables in a line. What is unknown becomes ${NAME}.
func (b *batch) expand(line string) string {
	var text strings.Builder
	var state quoteState
	from := 0
	for _, span := range cmdVariable.FindAllStringIndex(line, -1) {
		before := line[from:span[0]]
		state.read(before)
		value := b.variable(line[span[0]:span[1]], state.quoted)
		if !b.Spend(len(value.Text)) {
			return ""
		}
		state.read(value.Text)
		text.WriteString(before + value.Text)
		from = span[1]
	}
	return text.String() + line[from:]
}

// variable returns what cmd puts in place of a match of cmdVariable.
func (b *batch) variable(match string, quoted bool) Word {
	name := strings.Trim(match, "%")
	switch {
	case !b.isFile && (len(match) == 2 || !strings.HasSuffix(match, "%")):
		return Word{Text: match}
	case match == "%%":
		return Word{Text: "%"}
	case !strings.HasSuffix(match, "%"):
		value := b.argument(name)
		// An argument comes in quotes of its own, which ~ takes away and others around it undo.
		isUnknown := !value.Fixed && !strings.HasSuffix(name, "0") && !Joined(b.from.Args).Fixed
		if isUnknown && quoted != strings.HasPrefix(name, "~") {
			b.Expansions = append(b.Expansions, Expansion{})
		}
		return value
	case strings.EqualFold(name, "CD") && b.at.Dir != "":
		return Word{Text: b.at.Dir, Fixed: true}
	case Among(strings.ToUpper(name), cmdOwn+" CD"):
		return anyWord
	}
	name, _, edited := strings.Cut(name, ":")
	value, isSet := b.get(name)
	spelled := b.at.Env.spelled(name)
	switch {
	case b.at.Env.IsSecret(spelled):
		b.Expansions = append(b.Expansions, Expansion{spelled, quoted})
	case !b.at.Env.Setting(spelled).Fixed:
		b.Expansions = append(b.Expansions, Expansion{Quoted: quoted})
	case !b.isFile && strings.Contains(name, " "): // outside a file, the second % may begin a variable
		b.Expansions = append(b.Expansions, Expansion{})
	}
	if edited || !isSet && !b.isFile {
		value = unknownValue(name)
	}
	if !value.Fixed && !b.at.Env.IsSecret(spelled) {
		b.computed("cmd runs whatever is in " + match)
	}
	return value
}

// argument returns %1, %* or %~dp0 and their kind.
func (b *batch) argument(name string) Word {
	args := b.from.Args
	if name == "*" {
		return quotedForCmd(args[1:])
	}
	modifiers, n := strings.ToLower(name[:len(name)-1]), int(name[len(name)-1]-'0')
	switch {
	case slices.ContainsFunc(args[1:min(n+1, len(args))], func(w Word) bool { return w.Splits || strings.ContainsAny(w.Text, ",;=") }):
		return anyWords
	case n >= len(args):
		return Word{Fixed: true}
	case modifiers == "":
		return quotedForCmd(args[n : n+1])
	case modifiers == "~", n == 0 && modifiers == "~f":
		return args[n]
	case n == 0 && modifiers == "~dp":
		return Word{Text: filepath.Dir(args[0].Text) + string(filepath.Separator), Fixed: true}
	}
	return anyWord
}

func quotedForCmd(args []Word) Word {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.Text == "" || strings.ContainsAny(arg.Text, " \t&|<>^()") {
			args[i].Text = `"` + arg.Text + `"`
		}
		if !arg.Fixed && !strings.Contains(arg.Text, "${") {
			args[i].Text += anyWord.Text
		}
	}
	return Joined(args)
}

func (b *batch) word(token string) Word {
	w := Word{Text: cmdQuoting.ReplaceAllString(strings.ReplaceAll(token, "^\n", ""), "$1$2")}
	// A program takes \" for a quote, and cmd does not.
	w.Splits = strings.Contains(token, anyWords.Text) || strings.Contains(strings.TrimSuffix(token, `"`), `\"`)
	w.Fixed = !w.Splits && !strings.Contains(token, "${")
	b.Texts = append(b.Texts, w.Text)
	return windowsWord(w)
}

func (b *batch) line(text string) {
	text = b.expand(text)
	if !b.isFile && len(b.from.Args) > 0 && text != "" {
		text += " " + quotedForCmd(b.from.Args).Text
	}
	text += "\n"
	commands, isWhole := splitCmd(text)
	if !isWhole {
		b.skip("it could not be parsed")
	}
	maybe := b.at.Maybe
	for _, command := range commands {
		before, token := b.at, command.separator
		b.command(text, command.spans, command.end, token == "|")
		if token == "|" || b.pipeline != nil { // each part runs in a cmd of its own
			b.orElse(before)
		}
		if token != "|" && b.pipeline != nil {
			b.Pipelines, b.pipeline = append(b.Pipelines, b.pipeline), nil
		}
		if token != "&&" {
			for _, other := range b.skipped {
				b.orElse(other)
			}
		}
		if token == "&&" || token == "||" {
			b.skipped = append(b.skipped, b.at)
		}
		b.at.Maybe = b.at.Maybe || token == "||"
	}
	b.skipped = nil
	b.at.Maybe = maybe || b.repeats || b.at.Maybe && strings.Contains(strings.ToLower(text), "exit")
}

// command reads the tokens of one command, which ends at end.
func (b *batch) command(text string, spans [][]int, end int, pipes bool) {
	var args []Word
	var tokens []string
	var starts []int
	stage, piped := Stage{}, b.pipeline != nil
	for i := 0; i < len(spans); i++ {
		token := text[spans[i][0]:spans[i][1]]
		switch {
		case !cmdRedirect.MatchString(token):
			args, tokens, starts = append(args, b.word(token)), append(tokens, token), append(starts, spans[i][0])
		case !strings.Contains(token, "&") && i+1 < len(spans):
			i++
			file := b.word(text[spans[i][0]:spans[i][1]])
			if token == "<" {
				piped = true
			} else if !strings.EqualFold(file.Text, "nul") {
				b.Writes = append(b.Writes, Write{b.at.Dir, file})
				stage.File = file.Text
			}
		}
	}
	args = b.afterConditions(args, tokens)
	if len(args) == 0 {
		return
	}
	stage.Commands, stage.Vars = [][]Word{args}, VarsOf(args...)
	if pipes || b.pipeline != nil {
		b.pipeline = append(b.pipeline, stage)
	} else {
		b.Pipelines = append(b.Pipelines, []Stage{stage})
	}
	name := strings.ToLower(args[0].Text)
	if name == "rem" && text[end] != '\n' {
		b.skip("it has a remark that may hide the rest of its line")
	}
	if name == "set" && len(args) > 1 {
		b.assign(text[starts[len(starts)-len(args)+1]:end])
		return
	}
	b.builtin(name, args, piped)
}

// afterConditions returns the command that follows any @, if and else.
func (b *batch) afterConditions(args []Word, tokens []string) []Word {
	n := min(prefixLength(tokens), len(args))
	if strings.Trim(strings.Join(tokens[:n], ""), "@") != "" {
		b.skipped, b.at.Maybe = append(b.skipped, b.at), true
	}
	args = args[n:]
	if len(args) > 0 {
		args[0].Text = strings.TrimLeft(args[0].Text, "@")
	}
	return args
}

// assign reads what follows set, of which even a space at the end is a part.
func (b *batch) assign(text string) {
	if inner, quoted := strings.CutPrefix(text, `"`); quoted && strings.Contains(inner, `"`) {
		text = inner[:strings.LastIndex(inner, `"`)]
	}
	name, value, assigns := strings.Cut(text, "=")
	if !isName(name) {
		b.doubt("it uses set in a way that keygrant does not follow")
	} else if assigns {
		b.set(name, windowsWord(Word{Text: value, Fixed: !strings.ContainsAny(value, "^<>") && !strings.Contains(value, "${")}))
	}
}

func (b *batch) builtin(name string, args []Word, piped bool) {
	rest := args[1:]
	switch {
	case !b.Spend(16 * len(args)):
	case Among(name, cmdInert+" exit set rem"):
	case Among(name, "if else ( )"), name == "":
		b.skip("it has a condition or a block that keygrant does not follow")
	case name == "goto", strings.HasPrefix(name, ":"), name == "call" && len(rest) > 0 && strings.HasPrefix(rest[0].Text, ":"):
		// Any line from here on may run, in any order.
		b.repeats, b.at.Maybe = true, true
		if name == "call" {
			b.doubt("it calls a label")
		}
	case name == "call" && len(rest) > 0:
		if strings.ContainsAny(Joined(rest).Text, "%^") {
			b.doubt("call expands its arguments a second time")
		}
		for _, name := range VarsOf(rest...) {
			b.Expansions = append(b.Expansions, Expansion{Name: name})
		}
		b.builtin(strings.ToLower(rest[0].Text), rest, piped)
	case name == "setlocal":
		if strings.Contains(strings.ToLower(Joined(rest).Text), "enabledelayed") {
			b.doubt("it uses delayed expansion")
		}
	case name == "endlocal":
		b.changes()
		b.orElse(b.from)
	case Among(name, "cd chdir pushd popd"):
		if len(rest) > 0 && strings.EqualFold(rest[0].Text, "/d") {
			rest = rest[1:]
		} else if len(rest) > 0 && name != "pushd" && !strings.EqualFold(filepath.VolumeName(Within(b.at.Dir, rest[0].Text)), filepath.VolumeName(b.at.Dir)) {
			rest = nil // cd does not leave the drive
		}
		b.move(name, rest)
	case Among(name, "copy move ren rename"):
		files := slices.DeleteFunc(slices.Clone(rest), func(w Word) bool { return len(w.Text) <= len("/-y") && strings.HasPrefix(w.Text, "/") })
		if len(files) == 1 { // it goes into the current directory
			files = append(files, Word{Text: filepath.Base(files[0].Text), Fixed: files[0].Fixed})
		}
		for _, file := range files[min(1, len(files)):] {
			b.Writes = append(b.Writes, Write{b.at.Dir, file})
		}
	case Among(name, cmdDynamic), cmdGlue.MatchString(name), !cmdName.MatchString(name):
		b.doubt("it uses " + name[:min(len(name), 40)])
	default:
		b.start(args, piped)
	}
}
