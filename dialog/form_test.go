package dialog

import (
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
)

func shownForm(w window, fromTerminal bool) (f *form, at func(ms int) time.Time) {
	start := time.Now()
	f = requestForm(w, fromTerminal)
	f.shown(start)
	return f, func(ms int) time.Time { return start.Add(time.Duration(ms) * time.Millisecond) }
}

func TestAFormDropsStrayInput(t *testing.T) {
	var guard approval.Guard
	f, at := shownForm(window{onShown: func(g approval.Guard) { guard = g }}, true)
	if f.takesFocus || guard != (approval.Guard{Shown: at(0)}) {
		t.Errorf("takesFocus is %v, and the guard is %+v", f.takesFocus, guard)
	}
	for _, b := range f.buttons {
		if f.isEnabled(b.button, at(699)) || !f.isEnabled(b.button, at(700)) || requestForm(window{}, false).isEnabled(b.button, at(700)) {
			t.Errorf("%s does not come alive 700 ms after it is shown", b.label)
		}
	}
	for _, key := range []struct {
		ms       int
		admitted bool
	}{{100, false}, {2900, false}, {3800, false}, {4700, false}, {5700, true}, {5750, true}} {
		if got := f.acceptsKey(at(key.ms), false); got != key.admitted {
			t.Errorf("%+v: got %v", key, got)
		}
	}
	f.focused(at(9000))
	if f.acceptsKey(at(9500), false) || !f.acceptsKey(at(9600), true) {
		t.Error("a focus that comes late must hold keys, except in a field")
	}
}

func TestOnlyAnExpectedFormStartsInItsField(t *testing.T) {
	for _, c := range []struct{ expected, fromTerminal, inField, hasKeyboard bool }{
		{}, {fromTerminal: true, inField: true, hasKeyboard: true}, {expected: true, inField: true},
	} {
		f, _ := shownForm(window{fields: []string{"Passphrase"}, expected: c.expected}, c.fromTerminal)
		if f.startsInField() != c.inField || f.guard.HasKeyboard != c.hasKeyboard || f.showsTyping {
			t.Errorf("%+v: got %+v", c, f)
		}
	}
}

func TestAFormCannotAllowWhatItHasNotShown(t *testing.T) {
	f, at := shownForm(window{rows: make([]approval.Row, 100), onShown: func(approval.Guard) {}}, false)
	for _, view := range []struct{ first, last, count, left int }{
		{0, -1, 0, 100}, {0, 39, 40, 60}, // the system has lost rows
		{0, 39, 100, 60}, {60, 100, 100, 20}, // a jump to the end
		{40, 58, 100, 1}, {59, 99, 101, 60}, // wrapped afresh
		{0, 58, 101, 1}, {100, 101, 101, 0},
	} {
		f.view(view.first, view.last, view.count)
		whole, now := view.left == 0, at(5000)
		if f.unviewed() != view.left || f.isEnabled(allowButton, now) != whole || f.isEnabled(passButton, now) != whole || !f.isEnabled(denyButton, now) {
			t.Errorf("%+v: %d lines are left, and Allow's life is %v", view, f.unviewed(), f.isEnabled(allowButton, now))
		}
		if strings.Contains(f.title(now), "scroll") == whole || strings.Contains(f.hint(false), "Scroll") == whole {
			t.Errorf("%+v: the window says %q and %q", view, f.title(now), f.hint(false))
		}
	}
}

func TestAPasteIsNeverCutShort(t *testing.T) {
	f := requestForm(window{fields: []string{"Value"}}, true)
	for text, want := range map[string]bool{"key": true, "key\r\n": true, "a\r\nb": false, "a\nb\n": false, "\nkey": false} {
		if got := f.acceptsPaste(text); got != want || (f.hint(true) == "") != want {
			t.Errorf("%q: got %v, and the hint %q", text, got, f.hint(true))
		}
	}
}

func TestReadingAndNotesAllowNothing(t *testing.T) {
	for _, f := range []*form{readForm(make([]approval.Row, 100)), noteForm()} {
		for _, b := range f.buttons {
			if b.button == allowButton || b.button == passButton || f.awaitsScrolling() {
				t.Errorf("%s acts as Allow", b.label)
			}
		}
	}
}

func TestAnyCommandFitsAFormOnASmallScreen(t *testing.T) {
	for _, piece := range []string{"W", "\n", "a\n", "\u202e", "😀", "日"} {
		r := approval.Request{Question: "Run?", SubjectFirst: true, Subject: strings.Repeat(piece, approval.MaxSubject/len([]rune(piece)))}
		for _, width := range []int{640, 910, 3840} {
			rows, fits := r.Layout(formScreen(width))
			if needs := requestForm(window{rows: rows}, false).width(); !fits || needs > width {
				t.Errorf("%q on %d pixels: %d rows of %d pixels", piece, width, len(rows), needs)
			}
		}
	}
}

func TestTextNeverBecomesRichText(t *testing.T) {
	if got, want := escapeRichText("a&{\\v x}\x00é😀"), `a&\u123?\u92?v x\u125?\u0?\u233?\u-10179?\u-8704?`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	const hostile = `}{\v hidden`
	fact := []approval.Fact{{Label: hostile, Text: hostile}}
	r := approval.Request{
		Question: hostile, Subject: hostile, Danger: hostile, Warnings: []string{hostile}, SubjectFirst: true,
		Notes: fact, Facts: fact, Claims: fact, Excerpts: []approval.Document{{Title: hostile, Text: "+" + hostile, Diff: true}},
	}
	rows, _ := r.Layout(formScreen(1366))
	text := richText(rows, theme{coloured: true})
	if strings.Contains(text, `\v`) || strings.Count(text, escapeRichText(hostile)) != 12 || strings.Count(text, `\fs28`) != 1 {
		t.Errorf("the control is given %s", text)
	}
	if plain := richText(rows, theme{}); strings.Count(plain, `\cf`) != strings.Count(plain, `\cf0\highlight0`) {
		t.Errorf("a high-contrast theme is given %s", plain)
	}
}
