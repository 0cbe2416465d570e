package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

var (
	// cmdHarmless lists the built-in commands that run no code and write no file.
	cmdHarmless = strings.Fields(`echo. echo: echo type dir del erase md mkdir rd rmdir
		cls title pause ver color chcp setlocal endlocal goto else`)
	// cmdToken matches the next token. In cmd, a bracket only ends a command, and an unclosed quote ends with its line.
	cmdToken = lazy.Regexp(`^(?:[ \t@]|\^\r?\n)*(?:(&&|\|\||[&|()\r\n]|\z)|()` +
		`(\d?>>?&?|<|(?:\^(?:\r?\n)?.|"[^"\r\n]*"?|[^\s"&|<>()])+))`)
	cmdQuote = lazy.Regexp(`\^(?:\r?\n)?(.)|"([^"]*)"?`)
	// cmdIgnored matches a comment or a label.
	cmdIgnored = lazy.Regexp(`(?im)^[ \t@]*(?:rem[ \t]|:).*`)
	cmdIf      = lazy.Regexp(`(?i)\bif +(?:/i +)?(?:not +)?(?:(?:exist|defined|errorlevel) +` + cmdOperand +
		`|` + cmdOperand + ` *(?:==| (?:equ|neq|lss|leq|gtr|geq) ) *` + cmdOperand + `) `)
	// cmdUnsupported matches the built-in commands that may run anything, and names that cmd would split further.
	cmdUnsupported = lazy.Regexp(`^(if|for|start|shift|d?path|mklink|assoc|ftype|cd\W.*|:.*)$|[,;=]`)
	// cmdVariable matches a variable or an argument, and the characters that decide whether it is inside quotes.
	cmdVariable = lazy.Regexp(`%%|%(?:~\w*)?[\d*]|%\w+(?::[^%\n]*)?%|\^*"|\n`)
)

const cmdOperand = `(?:"[^"\n]*"|[^\s"=,;()&|])+`

// Cmd reads text as cmd would. call.Args holds the batch file, or "" for a command line, and then its arguments.
func (r *Reader) Cmd(text string, call Call) {
	s := &windowsWalker{walker: r.newWalker("cmd", call), token: cmdToken()}
	s.unquote = func(token string) string { return cmdQuote().ReplaceAllString(token, "$1$2") }
	s.command = s.cmdCommand
	lower, assignments := strings.ToLower(text), len(r.Assignments)
	text, expansions := cmdVariables(cmdIgnored().ReplaceAllString(text, " "), call)
	s.script(cmdIf().ReplaceAllString(text, "("))
	for _, e := range expansions {
		// A value that the command has set may hold a secret, a quote or another command.
		if e.Name == "" || !s.at.Env.IsInitial(e.Name) {
			e = Expansion{}
			s.MarkUnpinned("cmd parses a value that is known only at run time")
		}
		r.Expansions = append(r.Expansions, e)
	}
	if strings.Contains(lower, "enabledelayedexpansion") {
		s.MarkUnpinned("it uses delayed expansion")
	}
	if strings.Contains(lower, "setlocal") { // the caller may or may not see these assignments
		for _, a := range r.Assignments[assignments:] {
			s.markUnknown(a.Name)
		}
	}
}

// cmdVariables replaces each value that cmd inserts before it parses a line with ${NAME}, and lists those expansions.
func cmdVariables(text string, call Call) (replaced string, expansions []Expansion) {
	isQuoted, args := false, JoinWords(call.Args[1:])
	replaced = cmdVariable().ReplaceAllStringFunc(text, func(part string) string {
		switch name := strings.ToUpper(identifier().FindString(part)); {
		case part[0] != '%': // outside quotes, ^ escapes the next character
			isQuoted = part != "\n" && !isQuoted && len(part)%2 == 1
			return part
		case part == "%~dp0":
			return filepath.Dir(call.Args[0].Text) + "/"
		case OneOf(part, "%%", "%*"):
		case strings.HasSuffix(part, "%"):
			expansions = append(expansions, Expansion{name, isQuoted})
			return "${" + name + "}"
		case !args.Fixed || strings.ContainsAny(args.Text, `"&|<>^`):
			expansions = append(expansions, Expansion{})
		}
		return "${…}"
	})
	return replaced, expansions
}

// cmdCommand handles one command of cmd.
func (s *windowsWalker) cmdCommand(_ []string, args []Word) []Word {
	switch name, rest := strings.ToLower(args[0].Text), args[1:]; {
	case OneOf(name, "call", "else") && len(rest) > 0 && s.Spend(len(args)):
		return s.cmdCommand(nil, rest)
	case slices.Contains(cmdHarmless, name):
	case OneOf(name, "exit", "rem"):
		s.mayHaveEnded = true
	case OneOf(name, "cd", "chdir", "pushd", "popd"):
		s.changeDir(name, rest)
	case name == "set":
		line := JoinWords(rest)
		variable, value, _ := strings.Cut(line.Text, "=")
		s.export(strings.ToUpper(variable), Word{Text: value, Fixed: line.Fixed})
	case OneOf(name, "copy", "move", "ren", "rename"):
		s.mayWriteTo(rest)
	case cmdUnsupported().MatchString(name):
		s.unsupported(args)
	default:
		s.start(args)
	}
	return args
}
