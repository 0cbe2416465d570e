package approval

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// These signs stand for invisible characters. If a text itself contains one, it is shown as its code point, so that
// two different texts never look the same.
const (
	lineEndSign = "↵"
	tabSign     = "⇥"
	spaceSign   = "␣"
)

// In white space longer than maxGap, a run of more than maxRun equal characters is shown as a count, so that it
// cannot push the rest of the text out of sight.
const (
	maxGap = 32
	maxRun = 10
)

var runNames = map[rune]string{' ': "spaces", '\t': "tabs", '\n': "line breaks"}

// A Span is a piece of text to draw.
type Span struct {
	Text string `json:"text"`
	// Sign is set if Text stands for a hidden character, and is not literally in the original.
	Sign bool `json:"sign,omitempty"`
}

// Visible replaces with a sign every character that is invisible, changes the direction of writing or looks like ASCII.
func Visible(text string) []Span { return mergeSpans(glyphs(text)) }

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
			wideGap = gapEnd-at > maxGap
		}
		if isGap(r) && wideGap {
			run = len(text[at:]) - len(strings.TrimLeft(text[at:], span.Text))
		}
		switch {
		case run > maxRun:
			span, size = Span{fmt.Sprintf("‹%d %s›", run, runNames[r]), true}, run
		case r == utf8.RuneError && size == 1:
			span = Span{fmt.Sprintf("‹0x%02X›", text[at]), true}
		case r == '\n':
			span = Span{lineEndSign, true}
		case r == '\t':
			span = Span{tabSign, true}
		case r == ' ' && at == len(text)-1:
			span = Span{spaceSign, true}
		case !isUnambiguous(r, mixed):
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

// isUnambiguous reports whether r cannot be mistaken for another character, or for nothing. It is an allowlist,
// because Unicode keeps adding ways to hide text.
func isUnambiguous(r rune, besideASCII bool) bool {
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

func mergeSpans(glyphs []Span) []Span {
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

// Markup returns spans as marked-up text. All text goes through escape, and each sign is then formatted with signFormat.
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

// maxMarks is how many accents one letter may carry. More would spill over other rows.
const maxMarks = 3

// Prose is Line for text that is only read and never run, such as a note. It allows more scripts.
func Prose(text string) string { return Text(proseGlyphs(text)) }

// proseGlyphs returns one span for each character of text that is never run. Look-alike characters do no harm there,
// so every script stays readable. Characters that could hide text, move it or imitate keygrant's signs are still
// shown as code points. A run of spaces becomes one.
func proseGlyphs(text string) []Span {
	var spans []Span
	last, marks := ' ', 0
	for text = strings.TrimSpace(text); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		text = text[size:]
		if marks++; !unicode.IsMark(r) {
			marks = 0
		}
		switch {
		case unicode.Is(unicode.Zs, r):
			if r = ' '; last != ' ' {
				spans = append(spans, Span{Text: " "})
			}
		case r < utf8.RuneSelf, r == utf8.RuneError:
			spans = append(spans, glyphs(char)...)
		case isJoiner(last, r), isSafeInProse(r) && marks <= maxMarks:
			spans = append(spans, Span{Text: char})
		default:
			spans = append(spans, Span{fmt.Sprintf("‹U+%04X›", r), true})
		}
		last = r
	}
	return spans
}

// isJoiner reports whether r is an invisible character that belongs after last: emoji, Persian
// and the Indic scripts are spelled with them.
func isJoiner(last, r rune) bool {
	const nonJoiner, joiner, asEmoji = 0x200c, 0x200d, 0xfe0f
	switch r {
	case asEmoji:
		return unicode.IsSymbol(last) || unicode.IsPunct(last) || unicode.IsDigit(last)
	case nonJoiner, joiner:
		return last == asEmoji || last >= 0x600 && isSafeInProse(last)
	}
	return false
}

func isSafeInProse(r rune) bool {
	switch {
	case !unicode.IsGraphic(r), unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
		return false
	case r == 0x2800, r == 0xfffc: // drawn as blanks
		return false
	case r >= 0x2500 && r < 0x25a0, strings.ContainsRune("‹›"+lineEndSign+tabSign+spaceSign, r): // margins and signs
		return false
	case r == 0x2e3a, r == 0x2e3b, r >= 0xa9c1 && r <= 0xa9c5, r >= 0xfdf0 && r <= 0xfdff: // each as wide as a word
		return false
	case r > 0xffff:
		return r >= 0x1f000 // emoji and rare Han, but not ancient scripts or styled letters
	}
	return true
}
