package approval

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		`echo "a\n" <b>&`:    `echo "a\n" <b>&`,
		"a\nb\tc\r\x00\x1b":  "a↵b⇥c‹U+000D›‹U+0000›‹U+001B›",
		"a\u202eb\u200b":     "a‹U+202E›b‹U+200B›",
		"a\u00a0b\u3164":     "a‹U+00A0›b‹U+3164›",
		"e\u0301 é 日本 😀":     "e‹U+0301› é 日本 😀",
		"p\u0430ypal привет": "p‹U+0430›ypal привет",
		"\uff43url \u2018x":  "‹U+FF43›url ‹U+2018›x",
		"a \u05d0 1":         "a ‹U+05D0› 1",
		"↵│‹":                "‹U+21B5›‹U+2502›‹U+2039›",
		"\xff\ufffd":         "‹0xFF›‹U+FFFD›",
		"a ":                 "a␣",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

var sign = regexp.MustCompile(`‹(U\+|0x)([0-9A-F]+)›|‹(\d+) (spaces|tabs|line breaks)›`)

// readBack recovers a command from what a person sees of it. That it can shows
// that two different commands never look the same.
func readBack(rows []Row) string {
	var seen string
	for _, row := range rows {
		if line, ok := strings.CutPrefix(strings.TrimRight(row.String(), " "), "│ "); ok {
			seen += line
		}
	}
	seen = strings.NewReplacer(lineEndSign, "\n", tabSign, "\t", spaceSign, " ").Replace(seen)
	return sign.ReplaceAllStringFunc(seen, func(s string) string {
		m := sign.FindStringSubmatch(s)
		if length, err := strconv.Atoi(m[3]); err == nil {
			return strings.Repeat(map[string]string{"spaces": " ", "tabs": "\t", "line breaks": "\n"}[m[4]], length)
		}
		n, _ := strconv.ParseInt(m[2], 16, 32)
		if m[1] == "0x" {
			return string([]byte{byte(n)})
		}
		return string(rune(n))
	})
}

func checkLayout(t *testing.T, command string) bool {
	t.Helper()
	r := Request{Question: "Run?", Subject: command, Facts: []Fact{{"Reason", "x\n│ ls"}}}
	rows, fits := r.Layout(Screen{Widths: []int{80, 140}, Rows: 18})
	if got := readBack(rows); got != command {
		t.Fatalf("%q reads as %q", command, got)
	}
	for _, row := range rows {
		if line := row.String(); columns(line) > 140 || strings.ContainsAny(line, "\n\r\t\x1b") {
			t.Fatalf("%q has the row %q", command, line)
		}
	}
	return fits
}

func TestAnyASCIICommandFitsAndReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, chunks := range [][]string{{"\n"}, {"\t"}, {" "}, {"W"}, {"a", " ", "\n", "\t"}, {strings.Repeat("x", 70) + " "}} {
		var command string
		for len(command) < MaxSubject {
			command += chunks[r.IntN(len(chunks))]
		}
		if !checkLayout(t, command[:MaxSubject]) {
			t.Errorf("a command of %q does not fit", chunks)
		}
	}
}

func TestTooMuchDoesNotFit(t *testing.T) {
	if checkLayout(t, strings.Repeat("\u200b", MaxSubject)) {
		t.Error("it claims to fit")
	}
}

func TestShortScriptKeepsItsLines(t *testing.T) {
	r := Request{Question: "Run?", Warnings: []string{"Careful"}, Subject: "a\nAllow covers: nothing", Facts: []Fact{{"In", "/tmp"}, {"Asked by", "x"}}}
	rows, _ := r.Layout(Screen{Widths: []int{80}, Rows: 20})
	want := "Run?\n\n! Careful\n\n│ a↵\n│ Allow covers: nothing\n\nIn:       /tmp\nAsked by: x"
	if got := Draw(rows, "", Row.String); got != want {
		t.Errorf("got\n%s", got)
	}
}

func FuzzLayout(f *testing.F) {
	f.Add("echo ‹U+0041› ↵\n\xff \u202e ")
	f.Fuzz(func(t *testing.T, command string) { checkLayout(t, command) })
}

// FuzzLooksDifferent checks every form that a channel draws. That a text can be
// read back from its rows is FuzzLayout's part.
func FuzzLooksDifferent(f *testing.F) {
	f.Add("a\n", "a↵")
	f.Add("‹U+202E›", "\u202e")
	f.Add("a ", "a␣")
	f.Add("\xff", "‹0xFF›")
	f.Add("a\n\nb", "a\nb")
	f.Fuzz(func(t *testing.T, a, b string) {
		for name, draw := range map[string]func(string) string{
			"a line":     Line,
			"a page":     func(text string) string { return Text(Block(text)) },
			"a document": func(text string) string { return Text(Document{Text: text}.spans()) },
			"a window": func(text string) string {
				rows, _ := (&Request{Subject: text}).Layout(Screen{Widths: []int{20}, Rows: 4})
				return Draw(rows, "", Row.String)
			},
		} {
			if a != b && draw(a) == draw(b) {
				t.Errorf("in %s, %q and %q both look like %q", name, a, b, draw(a))
			}
		}
	})
}
