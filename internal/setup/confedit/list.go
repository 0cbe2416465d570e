package confedit

import (
	"regexp"
	"slices"
	"strings"
)

// tokens finds the strings, comments, punctuation and bare words of a value that
// is known to be valid JSON or TOML.
var tokens = regexp.MustCompile(`"""(?s:\\.|[^\\])*?"{3,5}|'''(?s:.)*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|` +
	`(?:#|//).*|/\*(?s:.)*?\*/|[\[\]{},]|[^\s\[\]{},"'#/]+`)

func isComment(token string) bool { return token[0] == '#' || token[0] == '/' }

// A List is the source of a JSON or TOML list, or of a TOML inline table. Removing
// what was inserted gives the same bytes back.
type List struct {
	// Items holds the source of each item.
	Items []string
	// gaps holds what comes before each item, and then what follows the last.
	gaps []string
}

// SplitList reads a list's source, from its first bracket to its last.
func SplitList(source string) *List {
	l := &List{}
	depth, start, end, done := 0, -1, 0, 0
	for _, at := range tokens.FindAllStringIndex(source, -1) {
		token := source[at[0]:at[1]]
		switch {
		case isComment(token), depth == 0:
		case depth == 1 && strings.ContainsAny(token[:1], ",]}"):
			if start >= 0 {
				l.gaps = append(l.gaps, source[done:start])
				l.Items = append(l.Items, source[start:end])
				start, done = -1, end
			}
		case start < 0:
			start, end = at[0], at[1]
		default:
			end = at[1]
		}
		switch token {
		case "[", "{":
			depth++
		case "]", "}":
			depth--
		}
	}
	l.gaps = append(l.gaps, source[done:])
	return l
}

func (l *List) String() string {
	var source strings.Builder
	for i, item := range l.Items {
		source.WriteString(l.gaps[i] + item)
	}
	return source.String() + l.gaps[len(l.Items)]
}

// Insert inserts items, given as source text, at index. It copies the formatting of the neighbouring item.
func (l *List) Insert(index int, items ...string) {
	for i, item := range items {
		at := index + i
		if len(l.Items) == 0 {
			l.Items, l.gaps = []string{item}, []string{l.gaps[0][:1], l.gaps[0][1:]}
			continue
		}
		separator, near := ", ", l.gaps[min(at, len(l.Items)-1)]
		if strings.Contains(near, "\n") {
			separator = WithLineEnds(near, ",\n") + indentAt(near, len(near))
		}
		l.gaps = slices.Insert(l.gaps, min(at+1, len(l.Items)), separator)
		l.Items = slices.Insert(l.Items, at, item)
	}
}

// Remove takes out the item at index with one comma, and leaves any comment.
func (l *List) Remove(index int) {
	before, after := l.gaps[index], l.gaps[index+1]
	if index > 0 && index == len(l.Items)-1 {
		before = withoutComma(before)
	} else {
		after = withoutComma(after)
	}
	l.gaps = slices.Replace(l.gaps, index, index+2, before+after)
	l.Items = slices.Delete(l.Items, index, index+1)
}

func withoutComma(gap string) string {
	if strings.TrimSpace(gap) == "," {
		return ""
	}
	return tokens.ReplaceAllStringFunc(gap, func(token string) string {
		if token == "," {
			return ""
		}
		return token
	})
}

// Quote returns the source of a string, in JSON or TOML.
func Quote(text string) string { return inline(text) }

// Layout returns the source of a string, or of a list of them, with each string emptied.
func Layout(source string) string {
	return tokens.ReplaceAllStringFunc(source, func(token string) string {
		if token[0] == '"' || token[0] == '\'' {
			return token[:1] + token[:1]
		}
		return token
	})
}

// Fill puts texts into the emptied strings of a Layout, and reports whether their numbers match. A number or a boolean
// stays unquoted if its text is unchanged.
func Fill(layout string, texts []string) (source string, fits bool) {
	used := 0
	source = tokens.ReplaceAllStringFunc(layout, func(token string) string {
		if isComment(token) || strings.ContainsAny(token[:1], "[],") {
			return token
		}
		used++
		if used > len(texts) {
			return token
		}
		switch text := texts[used-1]; {
		case token == "''" && !strings.ContainsFunc(text, needsEscape):
			return "'" + text + "'"
		case token == text && token != `""` && token != "''":
			return token
		default:
			return Quote(text)
		}
	})
	return source, used == len(texts)
}

// needsEscape reports whether a literal string of TOML cannot hold r.
func needsEscape(r rune) bool { return r == '\'' || r < ' ' || r == 0x7f }
