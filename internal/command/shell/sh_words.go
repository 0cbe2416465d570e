package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A position is where a word stands, which decides what is special in it.
type position int

const (
	asArgument position = iota
	asValue
	inQuotes
	inDocument
	verbatim
)

var (
	anyEscape = regexp.MustCompile(`(?s)\\(.)`)
	escapes   = [...]*regexp.Regexp{anyEscape, anyEscape, regexp.MustCompile("\\\\([\\\\\"$`])"), regexp.MustCompile("\\\\([\\\\$`])")}
	// pattern matches text that the shell may replace with several words, and tilde a home directory.
	pattern = regexp.MustCompile(`[*?]|.\[|\[[^\[]|\{[^}]|\{$`)
	tilde   = regexp.MustCompile(`(^|[:=])~`)
	// ownDirectory matches the usual ways for a script to name the directory that it lies in, or one near it.
	ownDirectory = regexp.MustCompile(`^\$\((?:cd (?:-- )?"?\$\()?dirname (?:-- )?"?\$\{?(0|BASH_SOURCE)(?:\[0\])?\}?"?\)` +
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
		if !s.Spend(8 + len(w.Text)) {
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
	env := s.at.Env
	text := value.Text + env.inherited[strings.Trim(value.Text, "${}")]
	mayDiffer := env.IsBuilt(value) || env.IsChanged("IFS")
	return mayDiffer || text == "" || strings.ContainsAny(text, " \t\n*?[")
}

func (s *sh) literal(raw string, where position, isFirst bool) Word {
	if where == verbatim {
		return Literal(raw)
	}
	w := Literal(escapes[where].ReplaceAllString(raw, "$1"))
	if where >= inQuotes {
		return w
	}
	w.Splits = where == asArgument && pattern.MatchString(raw) && raw != "[["
	if home := s.variable("HOME"); isFirst && strings.HasPrefix(raw, "~/") {
		w.Text, w.Fixed, raw = home.Text+w.Text[1:], home.Fixed, raw[1:]
	}
	w.Fixed = w.Fixed && !tilde.MatchString(raw)
	return w
}

// expansion reads the commands within $x, $(x) or their kind, and returns its value where that is written out.
func (s *sh) expansion(part syntax.WordPart) Word {
	text := printed(part)
	switch part := part.(type) {
	case *syntax.ParamExp:
		return s.parameter(part, text)
	case *syntax.CmdSubst:
		s.subshell(func() { s.list(part.Stmts) })
	default:
		input := s.at.Input
		s.at.Input = Input{Piped: true}
		s.subshell(func() { s.inside(part) })
		if s.at.Input = input; strings.IndexAny(text, "<>") == 0 {
			return Word{Text: "/dev/fd/${…}.pipe"}
		}
	}
	if match := ownDirectory.FindStringSubmatch(text); match != nil && s.variable(match[1]).Fixed {
		dir := filepath.ToSlash(filepath.Dir(s.variable(match[1]).Text))
		if !strings.HasSuffix(text, "pwd)") {
			return Literal(dir)
		} else if here := s.variable("PWD"); here.Fixed || filepath.IsAbs(dir) {
			if match[2] != "" && s.isBehindLink() {
				s.Doubt("it goes up from a symbolic link")
			}
			return Literal(filepath.Clean(Within(here.Text, dir+match[2])))
		}
	}
	return variableWord("…")
}

func (s *sh) parameter(p *syntax.ParamExp, text string) Word {
	name := "…"
	if p.Param != nil && !p.Length {
		name = p.Param.Value
		s.vars = append(s.vars, name)
	}
	if strings.Trim(text, "${}") == name || text == "$$" {
		return s.variable(name)
	}
	s.maybe(func() { s.inside(p) })
	if p.Exp != nil && p.Exp.Word != nil {
		s.offer(name, Word{Text: strings.Trim(printed(p.Exp.Word), `"'`), Fixed: Among(p.Exp.Op.String(), ":- - := = :+ +")})
		if Among(p.Exp.Op.String(), ":= =") {
			s.forget(name)
		}
	}
	return Word{Text: "${" + name + "}${…}", Splits: strings.Contains(text, "@")}
}

// variable returns a value that the command has written out. What it inherits stays a name, as a secret may take its place.
func (s *sh) variable(name string) Word {
	switch env := s.at.Env; {
	case name == "0":
		return s.at.Args[0]
	case name == "BASH_SOURCE":
		return s.file
	case name == "PWD" && len(s.dirs) == 1 && s.dirs[0] != "":
		return Literal(s.dirs[0])
	case s.values[name].Fixed:
		return s.values[name]
	case env.Setting(name).Fixed && (env.IsChanged(name) || Among(name, "HOME PATH")):
		return env.Setting(name)
	}
	return Word{Text: "${" + name + "}", Splits: name == "@"}
}

// offer notes a value that a variable may have.
func (s *sh) offer(name string, value Word) {
	for _, words := range append(s.variants([]Word{value}), []Word{value}) {
		word, known := Joined(words), s.candidates[name]
		isWhole := word.Fixed && word.Text != "" && !strings.Contains(word.Text, "$")
		if isWhole && s.Spend(len(known)) && !slices.Contains(known, word.Text) {
			s.candidates[name] = append(known, word.Text)
		}
	}
}

// variants returns words with their variables' candidates put in, so that each is used at least once.
// They only add to what is pinned and warned of: the words as they stand decide on the grant.
func (s *sh) variants(words []Word) (variants [][]Word) {
	count := 0
	for _, name := range Joined(words).Vars() {
		count = max(count, len(s.candidates[name]))
	}
	for turn := 0; turn < count && s.Spend(100+len(words)); turn++ {
		var variant []Word
		for _, word := range words {
			for _, name := range word.Vars() {
				values, mark := s.candidates[name], "${"+name+"}"
				if values != nil && s.Spend(len(word.Text)+len(values[turn%len(values)])*strings.Count(word.Text, mark)) {
					value := values[turn%len(values)]
					word.Text = strings.NewReplacer(mark+"${…}", value, mark, value).Replace(word.Text)
					word.Fixed = !strings.Contains(word.Text, "${")
				}
			}
			if word.Fixed && word.Splits && strings.TrimSpace(word.Text) != "" {
				variant = append(variant, Words(strings.Fields(word.Text)...)...)
			} else {
				variant = append(variant, word)
			}
		}
		variants = append(variants, variant)
	}
	return variants
}
