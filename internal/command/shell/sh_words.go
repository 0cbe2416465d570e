package shell

import (
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"keygrant/internal/lazy"
)

// A position is where a word stands, which decides what is special in it.
type position int

const (
	asArgument position = iota
	asValue
	inQuotes
	inDocument
)

var (
	anyEscape = lazy.Regexp(`(?s)\\(.)`)
	escapes   = [...]func() *regexp.Regexp{anyEscape, anyEscape, lazy.Regexp("\\\\([\\\\\"$`])"), lazy.Regexp("\\\\([\\\\$`])")}
	// pattern matches text that the shell may replace with several words, and tilde a home directory.
	pattern = lazy.Regexp(`[*?]|.\[|\[[^\[]|\{[^}]|\{$`)
	tilde   = lazy.Regexp(`(^|[:=])~`)
	// ownDirectory matches the usual ways for a script to name the directory that it lies in, or one near it.
	ownDirectory = lazy.Regexp(`^\$\((?:cd (?:-- )?"?\$\()?dirname (?:-- )?"?\$\{?(0|BASH_SOURCE)(?:\[0\])?\}?"?\)` +
		`(?:([/.\w]*)"?(?: [&2]?>[ &]?[\w/]+)* && pwd\))?$`)
)

// printed returns the text of a short piece of syntax, or "".
func printed(node syntax.Node) string {
	const longest = 100
	var text strings.Builder
	if node.End().Offset()-node.Pos().Offset() <= longest {
		_ = syntax.NewPrinter().Print(&text, node) // it fails only for syntax that is not passed here
	}
	return text.String()
}

func (s *sh) document(redirect *syntax.Redirect) Word {
	delimiter := redirect.Word.Lit()
	isQuoted := delimiter == "" || strings.Contains(delimiter, `\`)
	if !isQuoted || redirect.Hdoc == nil {
		return s.word(redirect.Hdoc, inDocument)
	}
	text := redirect.Hdoc.Lit()
	s.Texts = append(s.Texts, text)
	return Word{Text: text, Fixed: s.Spend(len(text))}
}

func (s *sh) word(word *syntax.Word, where position) Word {
	if word == nil {
		return Literal("")
	}
	whole := s.parts(word.Parts, where)
	s.Texts = append(s.Texts, whole.Text)
	return whole
}

func (s *sh) parts(parts []syntax.WordPart, where position) Word {
	var text strings.Builder
	whole := Literal("")
	for i, part := range parts {
		var w Word
		switch part := part.(type) {
		case *syntax.Lit:
			w = s.literal(part.Value, where, i == 0)
			// Some shells read $'…' where the parser for sh sees a plain $.
			w.Fixed = w.Fixed && (i == len(parts)-1 || !strings.HasSuffix(part.Value, "$"))
		case *syntax.SglQuoted:
			w = Word{Text: part.Value, Fixed: !part.Dollar || !strings.Contains(part.Value, `\`)}
		case *syntax.DblQuoted:
			w = s.parts(part.Parts, inQuotes)
		default:
			w = s.expansion(part)
			w.Splits = w.Splits || where == asArgument && s.splits(w)
		}
		if !s.Spend(8 + len(w.Text) + s.at.Env.size/16) {
			return Unknown
		}
		text.WriteString(w.Text)
		whole.Splits = whole.Splits || w.Splits
		whole.Fixed = whole.Fixed && w.Fixed && !w.Splits
	}
	whole.Text = text.String()
	return whole
}

// splits reports whether a value with no quotes may be other than one word. A secret is taken as the one word that it nearly always is.
func (s *sh) splits(value Word) bool {
	if s.at.Env.IsDynamic(value) || s.at.Env.IsChanged("IFS") || value.Text == "" {
		return true
	}
	for _, name := range value.Vars() {
		value.Text += s.at.Env.inherited[name]
	}
	return strings.ContainsAny(value.Text, " \t\n*?[")
}

func (s *sh) literal(raw string, where position, isFirst bool) Word {
	w := Literal(raw)
	if strings.Contains(raw, `\`) {
		w.Text = escapes[where]().ReplaceAllString(raw, "$1")
	}
	if where >= inQuotes {
		return w
	}
	w.Splits = where == asArgument && pattern().MatchString(raw) && raw != "[["
	if home := s.variable("HOME"); isFirst && strings.HasPrefix(raw, "~/") {
		w.Text, w.Fixed, raw = home.Text+w.Text[1:], home.Fixed, raw[1:]
	}
	w.Fixed = w.Fixed && !tilde().MatchString(raw)
	return w
}

// expansion reads the commands within $x, $(x) or their kind, and returns its value where that is written out.
func (s *sh) expansion(part syntax.WordPart) Word {
	switch part := part.(type) {
	case *syntax.CmdSubst:
		s.subshell(func() { s.list(part.Stmts) })
		return s.substitution(printed(part))
	case *syntax.ProcSubst:
		s.subshell(func() {
			s.at.Input, s.at.Maybe = Input{Piped: true}, true
			s.list(part.Stmts)
		})
		return Word{Text: "/dev/fd/${…}.pipe"}
	case *syntax.ParamExp:
		return s.parameter(part)
	default:
		s.inside(part)
	}
	return variableWord("…")
}

func (s *sh) substitution(text string) Word {
	match := ownDirectory().FindStringSubmatch(text)
	if text == "$(pwd)" {
		return s.variable("PWD")
	} else if match == nil {
		return variableWord("…")
	}
	file, here := s.variable(match[1]), s.variable("PWD")
	dir := filepath.ToSlash(filepath.Dir(file.Text))
	switch {
	case !file.Fixed:
	case !strings.HasSuffix(text, "pwd)"):
		return Literal(dir)
	case here.Fixed || filepath.IsAbs(dir):
		return Literal(filepath.Clean(Abs(here.Text, dir+match[2])))
	}
	return variableWord("…")
}

func (s *sh) parameter(p *syntax.ParamExp) Word {
	name, text := "…", printed(p)
	if p.Param != nil && !p.Length {
		name = p.Param.Value
		s.vars = append(s.vars, name)
	}
	if strings.Trim(text, "${}") == name || text == "$$" {
		return s.variable(name)
	}
	s.maybe(func() { s.inside(p) })
	if p.Exp != nil && p.Exp.Word != nil {
		s.offer(name, Word{Text: strings.Trim(printed(p.Exp.Word), `"'`), Fixed: OneOf(p.Exp.Op.String(), ":-", "-", ":=", "=", ":+", "+")})
	}
	if p.Exp != nil && OneOf(p.Exp.Op.String(), ":=", "=") {
		s.forget(name)
	}
	return Word{Text: "${" + name + "}${…}", Splits: strings.Contains(text, "@")}
}

// variable returns a value that the command has written out. What it inherits stays a name, as a secret may take its place.
func (s *sh) variable(name string) Word {
	switch v := s.at.Env.find(name); {
	case name == "0":
		return s.at.Args[0]
	case name == "BASH_SOURCE":
		return s.file
	case name == "@":
		return allArguments
	case v != nil:
		if v.value.Fixed && (v.owner == nil || v.owner == s.walker) {
			return v.value
		}
	case OneOf(name, "HOME", "PATH"):
		return s.at.Env.Lookup(name)
	case name == "PWD" && len(s.dirs) == 1 && s.dirs[0] != "":
		return Literal(s.dirs[0])
	}
	return variableWord(name)
}
