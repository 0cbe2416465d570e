package shell

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A dialect is what tells cmd from PowerShell. Its lists hold the names of the shell's own commands.
type dialect struct {
	// token has three groups: an operator that ends a command, an opening bracket, and a word. other matches what may run anything.
	token, other *regexp.Regexp
	// prefixes come before another command, and branches may skip what follows. The inert run nothing and write no file.
	prefixes, branches, inert, writers string
	unquote                            func(s *splitter, token string) string
	// special follows a command that only this shell has, and returns nil for any other.
	special func(s *splitter, tokens []string, args []Word) []Word
}

// A splitter cuts the text of cmd or PowerShell into commands, at its operators and brackets.
// It knows no grammar, so from the first sign of a branch on, each command only may run.
type splitter struct {
	*Reader
	dialect
	at Call
	// dirs are those that the shell could be in. An empty one stands for any.
	dirs []string
}

var (
	redirection = regexp.MustCompile(`^[\d*]?(<|>>?)&?$`)
	loop        = regexp.MustCompile(`(?i)\b(goto|foreach|while|until)\b|%\s*\{`)
)

func (r *Reader) split(d dialect, text string, call Call) *splitter {
	s := &splitter{r, d, call, []string{call.Dir}}
	if loop.MatchString(text) { // its start may follow on its end
		s.Doubt("it has a loop")
		s.at.Maybe = true
		s.list(text, 0)
	}
	s.list(text, 0)
	r.lastSplit = s
	return s
}

// list reads commands up to a closing bracket. It returns the rest of the text, and that of the values in the brackets.
func (s *splitter) list(text string, depth int) (rest, values string) {
	var args []Word
	var stages []Stage
	var tokens []string
	var previous, file string
	for {
		match := s.token.FindStringSubmatch(text)
		if match == nil || depth > maxDepth || !s.Spend(20+len(match[0])+len(values)+len(s.Assignments)) {
			s.Texts = append(s.Texts, text)
			s.GiveUp("it could not be parsed")
			return "", ""
		}
		token := match[1] + match[2] + match[3]
		text = text[len(match[0]):]
		switch {
		case match[2] != "":
			s.at.Maybe = s.at.Maybe || token == "{"
			var inner string
			text, inner = s.list(text, depth+1)
			args, tokens = append(args, Word{Text: "${…}" + token + inner, Splits: true}), append(tokens, token)
		case match[3] == "":
			if args != nil {
				args = s.command(tokens, args)
				stages = append(stages, Stage{Commands: [][]Word{args}, Vars: Joined(args).Vars(), File: file})
				if args[0].Text == "echo" {
					values += Joined(args).Text
				}
			}
			if s.at.Input = (Input{Piped: token == "|"}); token != "|" {
				s.Pipelines, stages = append(s.Pipelines, stages), nil
			}
			if token == "" || depth > 0 && Among(token, ") }") {
				return text, values
			}
			s.at.Maybe = s.at.Maybe || Among(token, "|| (")
			args, tokens, file = nil, nil, ""
		case redirection.MatchString(token):
			s.at.Input.Piped = s.at.Input.Piped || token == "<"
		case !redirection.MatchString(previous):
			args, tokens = append(args, s.word(token)), append(tokens, token)
		case previous != "<" && !Among(strings.ToLower(token), "1 2 nul $null"):
			to := s.word(token)
			s.write(to)
			file = to.Text
		}
		previous = token
	}
}

// word returns one that names the same file to Resolve as it does to the shell.
func (s *splitter) word(token string) Word {
	text := s.unquote(s, token)
	s.Texts = append(s.Texts, text)
	text = strings.ReplaceAll(text, `\`, string(filepath.Separator))
	isBashPath := len(text) > 2 && bashDrive.MatchString(text) // only to Git Bash is /c/x on a drive
	return Word{Text: text, Fixed: !strings.Contains(text, "${") && !isBashPath}
}

// command follows one, given its words as they are written too, and returns it under the name of the Unix tool that is like it.
func (s *splitter) command(tokens []string, args []Word) []Word {
	if !s.Spend(len(args)) {
		return args
	}
	if like := s.special(s, tokens, args); like != nil {
		return like
	}
	name, rest := strings.ToLower(args[0].Text), args[1:]
	s.at.Maybe = s.at.Maybe || Among(name, s.branches)
	switch {
	case Among(name, s.prefixes) && len(rest) > 0:
		return s.command(tokens[1:], rest)
	case Among(name, s.inert), Among(name, s.branches):
		return append(Words("cat"), rest...)
	case Among(name, s.writers):
		s.write(rest...)
		return append(Words("tee"), rest...)
	case Among(name, "cd chdir pushd popd sl set-location push-location pop-location"):
		s.changeDir(rest)
	case s.other.MatchString(name), slices.Contains(rest, Literal("&")):
		s.Doubt("it uses " + args[0].Text)
		s.Calls, s.at.Maybe = append(s.Calls, s.calls(args)...), true
	default:
		s.lastSplit = nil
		s.files.Start(s.calls(args))
		// A script of the shell's own kind runs within it, and so can move it and set its variables.
		if script := s.lastSplit; script != nil && script.at.Args[0].Text != "" && script.at.Shell == s.at.Shell {
			if s.at.Env = script.at.Env; len(s.dirs) > 1 {
				s.Doubt("it could run any of several scripts within itself")
			}
			s.mayBeIn(append(s.dirs, script.dirs...))
		}
		s.lastSplit = nil
	}
	return args
}

// changeDir takes a change that is not written out, such as popd, as one to any directory.
func (s *splitter) changeDir(args []Word) {
	args = slices.DeleteFunc(slices.Clone(args), func(arg Word) bool { return Among(strings.ToLower(arg.Text), "/d -path -literalpath") })
	var dirs []string
	for _, dir := range s.dirs {
		to := Joined(args)
		physical := Resolve(dir, to.Text)
		dirs = append(dirs, physical)
		// Shells differ on what .. means behind a link.
		if _, err := os.Stat(physical + "/."); err != nil || len(args) != 1 || physical != filepath.Clean(Within(dir, to.Text)) {
			dirs = append(dirs, "", s.at.Dir)
		}
	}
	if s.at.Maybe || slices.Contains(dirs, "") {
		dirs = append(dirs, s.dirs...)
	}
	s.mayBeIn(dirs)
}

func (s *splitter) mayBeIn(dirs []string) {
	s.dirs = slices.Compact(slices.Sorted(slices.Values(dirs)))
	s.Spend(200 * len(dirs))
}

// calls returns a call for each directory that the shell could be in.
func (s *splitter) calls(args []Word) (calls []Call) {
	for _, dir := range s.dirs {
		call := s.at.With(args...)
		call.Dir, call.Maybe = dir, call.Maybe || len(s.dirs) > 1
		call.IsExample = call.IsExample || dir != "" && s.dirs[0] == ""
		calls = append(calls, call)
	}
	return calls
}

// export sets a variable, whose value is not known if it is set on a branch.
func (s *splitter) export(name string, value Word) {
	if identifier.FindString(name) != name {
		s.Doubt("it works out a variable as it runs")
	}
	if s.Assignments = append(s.Assignments, Assignment{name, value}); s.at.Maybe {
		value = Word{Text: "${" + name + "}"}
	}
	s.at.Env = s.at.Env.With(name, value)
}

// write is for a command that writes to one of its arguments, or to a file of the same name here.
func (s *splitter) write(args ...Word) {
	for _, dir := range s.dirs {
		for _, arg := range args {
			if names := arg.Vars(); len(names) == 1 && arg.Text == "${"+names[0]+"}" && s.at.Env.IsGiven(names[0]) {
				arg = s.at.Env.Setting(names[0])
			}
			s.Writes = append(s.Writes, Write{dir, arg}, Write{dir, Word{Text: filepath.Base(arg.Text), Fixed: arg.Fixed}})
		}
	}
}
