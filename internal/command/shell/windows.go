package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

// A windowsWalker splits the text of cmd or PowerShell into commands, at operators and brackets.
// It knows no grammar, so every command after the first sign of a branch counts as conditional.
type windowsWalker struct {
	*walker
	token *regexp.Regexp
	// unquote returns the text of a word.
	unquote func(token string) string
	// command handles one command, given its raw tokens and its words.
	// It returns the words with the name of a similar Unix tool, so that the same checks apply.
	command func(tokens []string, args []Word) []Word
}

var (
	redirection = lazy.Regexp(`^[\d*]?(<|>>?)&?$`)
	loop        = lazy.Regexp(`(?i)\b(goto|foreach|while|until)\b|%\s*\{`)
)

func (s *windowsWalker) script(text string) {
	read := func() { s.list(text, 0) }
	if loop().MatchString(text) {
		s.inLoop(read)
	} else {
		read()
	}
	s.lastScript = s.walker
}

// list reads commands up to a closing bracket. It returns the remaining text, and the text of the values inside the brackets.
func (s *windowsWalker) list(text string, depth int) (rest, values string) {
	var args []Word
	var stages []Stage
	var tokens []string
	var previous, file string
	for {
		match := s.token.FindStringSubmatch(text)
		if match == nil || depth > maxDepth || !s.Spend(20+len(match[0])+len(values)+s.at.Env.size) {
			s.Texts = append(s.Texts, text)
			s.MarkSkipped("it could not be parsed")
			return "", ""
		}
		// The groups are an operator that ends a command, an opening bracket, and a word.
		token := match[1] + match[2] + match[3]
		text = text[len(match[0]):]
		switch {
		case match[2] != "":
			s.mayHaveEnded = s.mayHaveEnded || token == "{"
			var inner string
			text, inner = s.list(text, depth+1)
			args, tokens = append(args, Word{Text: "${…}" + token + inner, Splits: true}), append(tokens, token)
		case match[3] == "":
			if args != nil {
				s.mayBeSkipped(func() { args = s.command(tokens, args) })
				stages = append(stages, Stage{Commands: [][]Word{args}, Vars: JoinWords(args).Vars(), File: file})
				if args[0].Text == "echo" {
					values += JoinWords(args).Text
				}
			}
			if s.at.Input = (Input{Piped: token == "|"}); token != "|" {
				s.Pipelines, stages = append(s.Pipelines, stages), nil
			}
			if token == "" || depth > 0 && OneOf(token, ")", "}") {
				return text, values
			}
			s.mayHaveEnded = s.mayHaveEnded || OneOf(token, "||", "(")
			args, tokens, file = nil, nil, ""
		case redirection().MatchString(token):
			s.at.Input.Piped = s.at.Input.Piped || token == "<"
		case !redirection().MatchString(previous):
			args, tokens = append(args, s.word(token)), append(tokens, token)
		case previous != "<" && !OneOf(strings.ToLower(token), "1", "2", "nul", "$null"):
			to := s.word(token)
			s.recordWrite(to)
			file = to.Text
		}
		previous = token
	}
}

// word unquotes a token, and converts it so that Resolve finds the same file as the shell would.
func (s *windowsWalker) word(token string) Word {
	text := s.unquote(token)
	s.Texts = append(s.Texts, text)
	if filepath.Separator == '/' {
		text = strings.ReplaceAll(text, `\`, "/")
	}
	isBashPath := len(text) > 2 && bashDrive().MatchString(text) // only Git Bash reads /c/x as a path on drive C
	return Word{Text: text, Fixed: !strings.Contains(text, "${") && !isBashPath}
}

func (s *windowsWalker) mayBeSkipped(walk func()) {
	if s.mayHaveEnded {
		s.conditionally(walk)
	} else {
		walk()
	}
}

func (s *windowsWalker) export(name string, value Word) {
	if identifier().FindString(name) != name {
		s.MarkUnpinned("the name of a variable that it sets is known only at run time")
	}
	s.Assignments = append(s.Assignments, Assignment{name, value})
	s.at.Env = s.at.Env.With(name, value)
}

// mayWriteTo records a possible write to each argument, and to a file of the same name in the current directory.
func (s *windowsWalker) mayWriteTo(args []Word) {
	for _, arg := range args {
		s.recordWrite(arg)
		s.recordWrite(Word{Text: filepath.Base(arg.Text), Fixed: arg.Fixed})
	}
}

// unsupported records a built-in command that may run anything.
func (s *windowsWalker) unsupported(args []Word) {
	s.MarkUnpinned("it uses " + args[0].Text)
	s.Calls, s.mayHaveEnded = append(s.Calls, s.calls(args)...), true
}

// start handles the start of a program.
// A script for the same shell runs inside that shell, so it can change its directory and its variables.
func (s *windowsWalker) start(args []Word) {
	s.lastScript = nil
	s.handler.Start(s.calls(args))
	if script := s.lastScript; script != nil && script.at.Args[0].Text != "" && script.at.Shell == s.at.Shell {
		s.at.Env = script.at.Env
		if len(script.visited) > 1 {
			s.moveTo(slices.Concat(s.dirs, script.visited)...)
		}
	}
	s.lastScript = nil
}
