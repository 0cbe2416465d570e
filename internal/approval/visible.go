package approval

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The signs that stand for what cannot be seen. Text that contains one of them
// has it spelled out, so that two different texts never look the same.
const (
	lineEndSign = "↵"
	tabSign     = "⇥"
	spaceSign   = "␣"
)

// In a gap of over longestGap blanks, over longestRun of one kind in a row are shown as
// their number, so that they cannot push the rest out of sight.
const (
	longestGap = 32
	longestRun = 10
)

var runNames = map[rune]string{' ': "spaces", '\t': "tabs", '\n': "line ends"}

// A Span is a piece of text to draw.
type Span struct {
	Text string `json:"text"`
	// Sign is set when Text stands for a character and is not itself in the text.
	Sign bool `json:"sign,omitempty"`
}

// Visible returns text with every character that is invisible, changes the
// direction of writing or could pass for ASCII replaced by a sign.
func Visible(text string) []Span { return merged(glyphs(text)) }

// Line returns Visible(text) as one line, safe to print on a terminal.
func Line(text string) string { return Text(Visible(text)) }

// glyphs returns one span for each character of text, or long run of blanks.
func glyphs(text string) []Span {
	var spans []Span
	mixed, gapEnd, wideGap := false, 0, false
	for at := 0; at < len(text); {
		if at == 0 || isGap(rune(text[at-1])) {
			mixed = wordHasASCIILetter(text[at:])
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		span := Span{Text: text[at : at+size]}
		run := 0
		if isGap(r) && at >= gapEnd {
			gapEnd = len(text) - len(strings.TrimLeftFunc(text[at:], isGap))
			wideGap = gapEnd-at > longestGap
		}
		if isGap(r) && wideGap {
			run = len(text[at:]) - len(strings.TrimLeft(text[at:], span.Text))
		}
		switch {
		case run > longestRun:
			span, size = Span{fmt.Sprintf("‹%d %s›", run, runNames[r]), true}, run
		case r == utf8.RuneError && size == 1:
			span = Span{fmt.Sprintf("‹0x%02X›", text[at]), true}
		case r == '\n':
			span = Span{lineEndSign, true}
		case r == '\t':
			span = Span{tabSign, true}
		case r == ' ' && at == len(text)-1:
			span = Span{spaceSign, true}
		case !readable(r, mixed):
			span = Span{fmt.Sprintf("‹U+%04X›", r), true}
		}
		spans = append(spans, span)
		at += size
	}
	return spans
}

func isGap(r rune) bool { return r == ' ' || r == '\n' || r == '\t' }

func wordHasASCIILetter(text string) bool {
	if end := strings.IndexFunc(text, isGap); end >= 0 {
		text = text[:end]
	}
	return strings.ContainsFunc(text, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) })
}

// readable reports whether r can be trusted to look like itself. It is a list of
// what is allowed, because Unicode keeps adding ways to hide.
func readable(r rune, besideASCII bool) bool {
	switch {
	case r < utf8.RuneSelf:
		return r >= ' ' && r != 0x7f
	case !norm.NFKC.IsNormalString(string(r)):
		return false // a variant of another character: full-width, bold, a ligature
	case unicode.Is(unicode.Latin, r):
		return r <= 0xff || !norm.NFD.IsNormalString(string(r)) || strings.ContainsRune("łŁđĐœŒ", r)
	case unicode.In(r, unicode.Cyrillic, unicode.Greek):
		return unicode.IsLetter(r) && !besideASCII
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
		return unicode.IsLetter(r)
	case r >= 0xac00 && r <= 0xd7a3: // Hangul syllables; the loose letters include blanks
		return true
	case r >= 0x1f300 && r <= 0x1f6ff, r >= 0x1f900 && r <= 0x1faff:
		return unicode.Is(unicode.So, r) // emoji
	}
	return strings.ContainsRune("£¥€§©®°¿¡、。「」ー✓✔✅❌⚠", r)
}

func merged(glyphs []Span) []Span {
	var spans []Span
	for start := 0; start < len(glyphs); {
		end := start + 1
		for end < len(glyphs) && glyphs[end].Sign == glyphs[start].Sign {
			end++
		}
		spans = append(spans, Span{Text(glyphs[start:end]), glyphs[start].Sign})
		start = end
	}
	return spans
}

// Text returns spans as plain text.
func Text(spans []Span) string {
	var b strings.Builder
	for _, span := range spans {
		b.WriteString(span.Text)
	}
	return b.String()
}

// Markup returns spans for a page or a window. All text goes through escape, and each sign then through signFormat.
func Markup(spans []Span, escape func(string) string, signFormat string) string {
	var b strings.Builder
	for _, span := range spans {
		if span.Sign {
			fmt.Fprintf(&b, signFormat, escape(span.Text))
		} else {
			b.WriteString(escape(span.Text))
		}
	}
	return b.String()
}

// Shorten returns text cut to at most limit characters. If it was longer, an ellipsis follows.
func Shorten(text string, limit int, ellipsis string) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit]) + ellipsis
}
