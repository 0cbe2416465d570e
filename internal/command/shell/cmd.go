package shell

import (
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// In cmd, a bracket only ends a command, and a quote that is not closed ends with its line.
	cmdToken = regexp.MustCompile(`^(?:[ \t@]|\^\r?\n)*(?:(&&|\|\||[&|()\r\n]|\z)|()` +
		`(\d?>>?&?|<|(?:\^(?:\r?\n)?.|"[^"\r\n]*"?|[^\s"&|<>()])+))`)
	cmdQuote = regexp.MustCompile(`\^(?:\r?\n)?(.)|"([^"]*)"?`)
	// cmdIgnored matches a comment or a label.
	cmdIgnored = regexp.MustCompile(`(?im)^[ \t@]*(?:rem[ \t]|:).*`)
	cmdIf      = regexp.MustCompile(`(?i)\bif +(?:/i +)?(?:not +)?(?:(?:exist|defined|errorlevel) +` + cmdOperand +
		`|` + cmdOperand + ` *(?:==| (?:equ|neq|lss|leq|gtr|geq) ) *` + cmdOperand + `) `)
	// cmdOther matches the commands that may run anything, and a name that cmd splits further.
	cmdOther = regexp.MustCompile(`^(if|for|start|shift|d?path|mklink|assoc|ftype|cd\W.*|:.*)$|[,;=]`)
	// cmdVariable matches a variable or an argument, and what decides whether one stands within quotes.
	cmdVariable = regexp.MustCompile(`%%|%(?:~\w*)?[\d*]|%\w+(?::[^%\n]*)?%|\^*"|\n`)
)

const cmdOperand = `(?:"[^"\n]*"|[^\s"=,;()&|])+`

// Cmd reads text as cmd would. The call's Args are the batch file, or "" for a command line, and its arguments.
func (r *Reader) Cmd(text string, call Call) {
	lower := strings.ToLower(text)
	if strings.Contains(lower, "enabledelayedexpansion") {
		r.Doubt("it uses delayed expansion")
	}
	// A caller does not keep what is set after setlocal.
	call.Maybe = call.Maybe || call.Shell == "cmd" && strings.Contains(lower, "setlocal")
	call.Shell = "cmd"
	text, expansions := cmdVariables(cmdIgnored.ReplaceAllString(text, " "), call)
	s := r.split(dialect{
		token: cmdToken, other: cmdOther, prefixes: "call else", branches: "exit rem goto else", writers: "copy move ren rename",
		inert:   "type dir del erase md mkdir rd rmdir cls title pause ver color chcp setlocal endlocal",
		unquote: func(_ *splitter, token string) string { return cmdQuote.ReplaceAllString(token, "$1$2") },
		special: (*splitter).cmdCommand,
	}, cmdIf.ReplaceAllString(text, "("), call)
	for _, e := range expansions {
		// A value that the command has set may hold a secret, or a quote, or another command.
		if e.Name == "" || !s.at.Env.IsGiven(e.Name) {
			e = Expansion{}
			s.Doubt("cmd parses a value that is worked out as it runs")
		}
		r.Expansions = append(r.Expansions, e)
	}
}

// cmdVariables returns text with ${NAME} in place of each value that cmd pastes in before it parses a line.
func cmdVariables(text string, call Call) (replaced string, expansions []Expansion) {
	isQuoted, args := false, Joined(call.Args[1:])
	replaced = cmdVariable.ReplaceAllStringFunc(text, func(part string) string {
		switch name := strings.ToUpper(identifier.FindString(part)); {
		case part[0] != '%': // outside quotes, a ^ takes the meaning from what follows it
			isQuoted = part != "\n" && !isQuoted && len(part)%2 == 1
			return part
		case part == "%~dp0":
			return filepath.Dir(call.Args[0].Text) + "/"
		case Among(part, "%% %*"):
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

func (s *splitter) cmdCommand(_ []string, args []Word) []Word {
	switch strings.ToLower(args[0].Text) {
	case "set":
		line := Joined(args[1:])
		name, value, _ := strings.Cut(line.Text, "=")
		s.export(strings.ToUpper(name), Word{Text: value, Fixed: line.Fixed})
		return args
	case "echo", "echo.", "echo:":
		return args
	}
	return nil
}
