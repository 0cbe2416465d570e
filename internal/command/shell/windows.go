package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

// A splitter cuts the text of cmd or PowerShell into commands, at its operators and brackets.
// It knows no grammar, so from the first sign of a branch on, each command only may run.
type splitter struct {
	*walker
	token *regexp.Regexp
	// unquote returns the text of a word.
	unquote func(token string) string
	// command follows one, given its words as they are written too, and returns it under the name of the Unix tool that is like it.
	command func(tokens []string, args []Word) []Word
}

var (
	redirection = lazy.Regexp(`^[\d*]?(<|>>?)&?$`)
	loop        = lazy.Regexp(`(?i)\b(goto|foreach|while|until)\b|%\s*\{`)
)

func (s *splitter) script(text string) {
	read := func() { s.list(text, 0) }
	if loop().MatchString(text) {
		s.repeated(read)
	} else {
		read()
	}
	s.left = s.walker
}

// list reads commands up to a closing bracket. It returns the rest of the text, and that of the values in the brackets.
func (s *splitter) list(text string, depth int) (rest, values string) {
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
				s.sometimes(func() { args = s.command(tokens, args) })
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
			s.write(to)
			file = to.Text
		}
		previous = token
	}
}

// word returns one that names the same file to Resolve as it does to the shell.
func (s *splitter) word(token string) Word {
	text := s.unquote(token)
	s.Texts = append(s.Texts, text)
	if filepath.Separator == '/' {
		text = strings.ReplaceAll(text, `\`, "/")
	}
	isBashPath := len(text) > 2 && bashDrive().MatchString(text) // only to Git Bash is /c/x on a drive
	return Word{Text: text, Fixed: !strings.Contains(text, "${") && !isBashPath}
}

func (s *splitter) sometimes(walk func()) {
	if s.mayHaveEnded {
		s.maybe(walk)
	} else {
		walk()
	}
}

func (s *splitter) export(name string, value Word) {
	if identifier().FindString(name) != name {
		s.MarkUnpinned("it works out a variable as it runs")
	}
	s.Assignments = append(s.Assignments, Assignment{name, value})
	s.at.Env = s.at.Env.With(name, value)
}

// writesAny is for a command that writes to one of its arguments, or to a file of the same name here.
func (s *splitter) writesAny(args []Word) {
	for _, arg := range args {
		s.write(arg)
		s.write(Word{Text: filepath.Base(arg.Text), Fixed: arg.Fixed})
	}
}

// unfollowed is for a command of the shell's own that may run anything.
func (s *splitter) unfollowed(args []Word) {
	s.MarkUnpinned("it uses " + args[0].Text)
	s.Calls, s.mayHaveEnded = append(s.Calls, s.calls(args)...), true
}

// start starts a program. A script of the shell's own kind runs within it, and so can move it and set its variables.
func (s *splitter) start(args []Word) {
	s.left = nil
	s.files.Start(s.calls(args))
	if script := s.left; script != nil && script.at.Args[0].Text != "" && script.at.Shell == s.at.Shell {
		s.at.Env = script.at.Env
		if len(script.visited) > 1 {
			s.moveTo(slices.Concat(s.dirs, script.visited)...)
		}
	}
	s.left = nil
}
