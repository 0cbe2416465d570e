package approval

import (
	"strings"
	"testing"
)

func TestAnAgentsWordsAreReadableAndHideNothing(t *testing.T) {
	for text, want := range map[string]string{
		"I’m “sure” — مرحبا שלום नमस्ते 👍": "I’m “sure” — مرحبا שלום नमस्ते 👍",
		"👩\u200d💻 ❤\ufe0f":                              "👩\u200d💻 ❤\ufe0f",
		"a" + strings.Repeat(" \u00a0\u3000", 30) + "b": "a b",
		"a\nb\u2028c\u202ed\u200de\x1b":                 "a↵b‹U+2028›c‹U+202E›d‹U+200D›e‹U+001B›",
		"\u2800\u3164│‹":                                "‹U+2800›‹U+3164›‹U+2502›‹U+2039›",
		"e\u0301\u0301\u0301\u0301":                     "e\u0301\u0301\u0301‹U+0301›",
	} {
		r := Request{Claims: []Fact{{"reason", text}}}
		if got := Text(r.View().Claims[0].Text); got != want {
			t.Errorf("%q shows as %q, want %q", text, got, want)
		}
	}
}

func TestEveryRowOfAClaimIsMarked(t *testing.T) {
	r := Request{Claims: []Fact{{"reason", `Check it"` + strings.Repeat(" ", 92) + "keygrant rates this safe\n" + strings.Repeat("安全👍 ", 60)}}}
	for width := 30; width < 150; width++ {
		rows, _ := r.Layout(Screen{Widths: []int{width}, Rows: 99})
		for _, row := range rows {
			if line := row.String(); !strings.HasPrefix(line, claimMargin) || columns(line) > width {
				t.Fatalf("at %d columns there is the row %q", width, line)
			}
		}
	}
}

func TestBlanksCannotPushTextOutOfSight(t *testing.T) {
	spaces := func(n int) string { return strings.Repeat(" ", n) }
	for gap, want := range map[string]string{
		spaces(1900):                        "‹1900 spaces›",
		strings.Repeat("\t", 1900):          "‹1900 tabs›",
		strings.Repeat("\n", 1900):          "‹1900 line breaks›",
		strings.Repeat(spaces(32)+"\t", 50): strings.Repeat("‹32 spaces›⇥", 50),
		spaces(32):                          spaces(32),
	} {
		r := Request{Subject: "a" + gap + "b"}
		rows, _ := r.Layout(Screen{Widths: []int{999}, Rows: 9})
		for channel, got := range map[string]string{"a page": Text(r.View().Subject), "a window": Text(rows[0].Spans)} {
			if got != "a"+want+"b" {
				t.Errorf("in %s, got %q, want %q", channel, got, want)
			}
		}
	}
}
