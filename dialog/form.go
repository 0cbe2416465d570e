package dialog

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"keygrant/internal/approval"
)

// Sizes are in pixels at 96 to the inch.
const (
	// columnWidth is enough for any of the usual fixed-width fonts at 10 points.
	columnWidth = 8
	// sideMargins is what the frame, the padding and the scroll bar take of a window's width.
	sideMargins = 64

	minColumns = 64
	maxColumns = 104
)

// formScreen returns the space in a form, on a display that is width pixels wide. A form scrolls, so the limit on
// rows only refuses a request that nobody would scroll through.
func formScreen(width int) approval.Screen {
	columns := min((width-sideMargins)/columnWidth, maxColumns)
	return approval.Screen{Widths: []int{columns}, Rows: 400, HasLarge: columns == maxColumns}
}

// A form is the logic of the window that keygrant draws itself on Windows. It decides what each key and click means.
// It makes no system calls, so it can be tested anywhere.
type form struct {
	window
	// buttons go from left to right. Escape and closing the window press the first.
	buttons []labelledButton
	// showsTyping is set if the fields hold no secret.
	showsTyping bool
	takesFocus  bool

	guard approval.Guard
	keys  keyGate
	// viewed says which lines have been scrolled into view. It is nil until the system has counted the lines.
	viewed []bool
	// refusedPaste is set if the last paste was refused.
	refusedPaste bool
}

// requestForm returns the form for a request. It takes the focus only if the person expects it and would type without
// clicking first.
func requestForm(w window, fromTerminal bool) *form {
	return &form{
		window:     w,
		buttons:    slices.Concat([]labelledButton{{denyButton, "Deny"}}, w.others, []labelledButton{{allowButton, "Allow"}}),
		takesFocus: w.expected || len(w.fields) > 0 && fromTerminal,
	}
}

func readForm(rows []approval.Row) *form {
	return &form{window: window{rows: rows, expected: true}, buttons: []labelledButton{{backButton, "Back"}}, takesFocus: true}
}

func noteForm() *form {
	question := approval.Row{Kind: approval.QuestionRow, Spans: approval.Visible(notePrompt)}
	return &form{
		window:      window{rows: []approval.Row{question}, fields: []string{"Note"}, expected: true},
		buttons:     []labelledButton{{denyButton, "Skip"}, {noteButton, "Send"}},
		showsTyping: true,
		takesFocus:  true,
	}
}

// width returns the pixels that the rows and the buttons need.
func (f *form) width() int {
	columns, large := minColumns, hasLargeType(f.rows)
	for _, row := range f.rows {
		text := row.String()
		n := utf8.RuneCountInString(text)
		for _, r := range text {
			if r >= 0x2e80 { // East Asian scripts and emoji
				n++
			}
		}
		if large && row.Large {
			n = n * 10 / 7
		}
		columns = max(columns, n)
	}
	const buttonWidth = 140
	return max(min(columns, maxColumns)*columnWidth+sideMargins, len(f.buttons)*buttonWidth)
}

// shown starts the period in which no answer counts.
func (f *form) shown(now time.Time) {
	f.keys.shown(now, f.expected)
	f.guard = approval.Guard{Shown: now, HasKeyboard: f.startsInField() && !f.expected}
	if f.onShown != nil {
		f.onShown(f.guard)
	}
}

// startsInField reports whether a field has the focus at first. It is false for an unexpected window, so that the
// person's typing does not land in a field.
func (f *form) startsInField() bool { return f.takesFocus && len(f.fields) > 0 }

// focused blocks keys until typing pauses. A window can get the focus by surprise, as when the one that the person is
// typing in closes.
func (f *form) focused(now time.Time) { f.keys.awaitPause(now) }

// acceptsKey reports whether a key counts. In a field all do, as a lost key would corrupt what is typed.
func (f *form) acceptsKey(now time.Time, inField bool) bool { return inField || f.keys.accepts(now) }

// acceptsPaste refuses text of several lines, since a field would silently keep only the first.
func (f *form) acceptsPaste(text string) bool {
	f.refusedPaste = strings.ContainsAny(strings.TrimRight(text, "\r\n"), "\r\n")
	return !f.refusedPaste
}

// view records that lines first to last, out of count, are visible. Jumping to the end does not mark the lines
// between. If count changes, the text was wrapped again, and must be viewed again.
func (f *form) view(first, last, count int) {
	if count != len(f.viewed) {
		f.viewed = make([]bool, max(count, 0))
	}
	for line := max(first, 0); line <= min(last, count-1); line++ {
		f.viewed[line] = true
	}
}

// unviewed returns how many lines have never been in view.
func (f *form) unviewed() int {
	n := max(len(f.viewed), len(f.rows))
	for _, viewed := range f.viewed {
		if viewed {
			n--
		}
	}
	return n
}

// isEnabled reports whether a button can be pressed at now.
func (f *form) isEnabled(b button, now time.Time) bool {
	if f.guard.Shown.IsZero() || !f.guard.Settled(now) {
		return false
	}
	return b != allowButton && b != passButton || f.unviewed() == 0
}

func (f *form) awaitsScrolling() bool {
	return f.buttons[len(f.buttons)-1].button == allowButton && f.unviewed() > 0
}

// title returns the window's title, which changes once an answer can count.
func (f *form) title(now time.Time) string {
	switch {
	case !f.guard.Deliberate(now):
		return title
	case f.awaitsScrolling():
		return title + ": scroll through the request"
	case f.onShown == nil:
		return title + ": " + map[bool]string{false: "reading", true: "your note"}[f.showsTyping]
	}
	return title + ": waiting for your answer"
}

// hint says what the person must do before they can allow.
func (f *form) hint(inField bool) string {
	switch {
	case f.awaitsScrolling():
		return fmt.Sprintf("Scroll through all of it to allow. Lines not yet shown: %d", f.unviewed())
	case f.refusedPaste:
		return "A field takes one line. For a value with several lines, pipe it to keygrant set."
	case len(f.fields) > 0 && !inField:
		return "Click the field before you type."
	}
	return ""
}

// A keyGate decides when keys may reach a window, on systems where keygrant can block them. Clicks can then count
// while stray keys are still ignored.
type keyGate struct{ opens time.Time }

// shown blocks keys for as long as the person may not have noticed the window.
func (g *keyGate) shown(now time.Time, expected bool) {
	g.opens = now.Add(approval.TypingTime)
	if expected {
		g.opens = now.Add(approval.SettleTime)
	}
}

// awaitPause blocks keys until typing has paused.
func (g *keyGate) awaitPause(now time.Time) {
	if later := now.Add(approval.PauseTime); later.After(g.opens) {
		g.opens = later
	}
}

// accepts reports whether a key pressed at now counts. A blocked key means that the person is still typing, so it extends the block.
func (g *keyGate) accepts(now time.Time) bool {
	if now.Before(g.opens) {
		g.awaitPause(now)
		return false
	}
	return true
}
