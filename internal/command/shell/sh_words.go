package shell

import (
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"keygrant/internal/lazy"
)

// A position says where a word is, which decides which characters are special in it.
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
	// globOrBraces matches text that the shell may expand to several words, and tilde matches a ~ that it expands.
	globOrBraces = lazy.Regexp(`[*?]|.\[|\[[^\[]|\{[^}]|\{$`)
	tilde        = lazy.Regexp(`(^|[:=])~`)
	// ownDirectory matches the usual ways for a script to find its own directory, such as $(dirname "$0").
	ownDirectory = lazy.Regexp(`^\$\((?:cd (?:-- )?"?\$\()?dirname (?:-- )?"?\$\{?(0|BASH_SOURCE)(?:\[0\])?\}?"?\)` +
		`(?:([/.\w]*)"?(?: [&2]?>[ &]?[\w/]+)* && pwd\))?$`)
)

// sourceText returns the text of a short piece of syntax, or "" for a long one.
func sourceText(node syntax.Node) string {
	const longest = 100
	var text strings.Builder
	if node.End().Offset()-node.Pos().Offset() <= longest {
		_ = syntax.NewPrinter().Print(&text, node) // it fails only for syntax that is not passed here
	}
	return text.String()
}

func (s *shWalker) hereDocument(redirect *syntax.Redirect) Word {
	delimiter := redirect.Word.Lit()
	isQuoted := delimiter == "" || strings.Contains(delimiter, `\`)
	if !isQuoted || redirect.Hdoc == nil {
		return s.word(redirect.Hdoc, inDocument)
	}
	text := redirect.Hdoc.Lit()
	s.Texts = append(s.Texts, text)
	return Word{Text: text, Fixed: s.Spend(len(text))}
}

func (s *shWalker) word(word *syntax.Word, where position) Word {
	if word == nil {
		return Literal("")
	}
	whole := s.parts(word.Parts, where)
	s.Texts = append(s.Texts, whole.Text)
	return whole
}

func (s *shWalker) parts(parts []syntax.WordPart, where position) Word {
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

// splits reports whether an unquoted value may expand to no word or to several.
// A secret counts as one word, as it nearly always is.
func (s *shWalker) splits(value Word) bool {
	if s.at.Env.IsDynamic(value) || s.at.Env.IsChanged("IFS") || value.Text == "" {
		return true
	}
	for _, name := range value.Vars() {
		value.Text += s.at.Env.inherited[name]
	}
	return strings.ContainsAny(value.Text, " \t\n*?[")
}

func (s *shWalker) literal(raw string, where position, isFirst bool) Word {
	w := Literal(raw)
	if strings.Contains(raw, `\`) {
		w.Text = escapes[where]().ReplaceAllString(raw, "$1")
	}
	if where >= inQuotes {
		return w
	}
	w.Splits = where == asArgument && globOrBraces().MatchString(raw) && raw != "[["
	if home := s.variable("HOME"); isFirst && strings.HasPrefix(raw, "~/") {
		w.Text, w.Fixed, raw = home.Text+w.Text[1:], home.Fixed, raw[1:]
	}
	w.Fixed = w.Fixed && !tilde().MatchString(raw)
	return w
}

// expansion reads the commands inside $x, $(x) and similar, and returns the value if it is known.
func (s *shWalker) expansion(part syntax.WordPart) Word {
	switch part := part.(type) {
	case *syntax.CmdSubst:
		s.subshell(func() { s.list(part.Stmts) })
		return s.substitution(sourceText(part))
	case *syntax.ProcSubst:
		s.subshell(func() {
			s.at.Input, s.at.Maybe = Input{Piped: true}, true
			s.list(part.Stmts)
		})
		return Word{Text: "/dev/fd/${…}.pipe"}
	case *syntax.ParamExp:
		return s.parameter(part)
	default:
		s.walkOther(part)
	}
	return variableWord("…")
}

// substitution returns the value of $(pwd) and of the forms in ownDirectory. Any other is unknown.
func (s *shWalker) substitution(text string) Word {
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

func (s *shWalker) parameter(p *syntax.ParamExp) Word {
	name, text := "…", sourceText(p)
	if p.Param != nil && !p.Length {
		name = p.Param.Value
		s.vars = append(s.vars, name)
	}
	if strings.Trim(text, "${}") == name || text == "$$" {
		return s.variable(name)
	}
	s.conditionally(func() { s.walkOther(p) })
	if p.Exp != nil && p.Exp.Word != nil {
		isValue := OneOf(p.Exp.Op.String(), ":-", "-", ":=", "=", ":+", "+")
		s.addCandidate(name, Word{Text: strings.Trim(sourceText(p.Exp.Word), `"'`), Fixed: isValue})
	}
	if p.Exp != nil && OneOf(p.Exp.Op.String(), ":=", "=") {
		s.markUnknown(name)
	}
	return Word{Text: "${" + name + "}${…}", Splits: strings.Contains(text, "@")}
}

// variable returns a variable's value if the command itself has set it to a literal.
// An inherited variable stays ${NAME}, because a secret may replace it.
func (s *shWalker) variable(name string) Word {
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
