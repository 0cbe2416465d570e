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
	// sideRoom is what the frame, the padding and the scroll bar take of a window's width.
	sideRoom = 64

	leastColumns = 64
	mostColumns  = 104
)

// formScreen is the room in a form on a display of some width. As a form scrolls, only
// a request that nobody would scroll through is too tall.
func formScreen(width int) approval.Screen {
	columns := min((width-sideRoom)/columnWidth, mostColumns)
	return approval.Screen{Widths: []int{columns}, Rows: 400, HasLarge: columns == mostColumns}
}

// A form is a window that keygrant draws itself, as it does on Windows. It decides what
// each key and click means, and knows nothing of the system that reports them.
type form struct {
	window
	// buttons go from left to right. Escape and closing the window press the first.
	buttons []labelled
	// showsTyping is set if the fields hold no secret.
	showsTyping bool
	takesFocus  bool

	guard approval.Guard
	keys  keyGate
	// viewed says which lines have been in view. It is nil until the system has counted them.
	viewed []bool
	// refusedPaste is set if the last paste was not let in.
	refusedPaste bool
}

// requestForm takes the focus only if the person expects it, and would type at it without a click.
func requestForm(w window, byHand bool) *form {
	return &form{
		window:     w,
		buttons:    slices.Concat([]labelled{{denyButton, "Deny"}}, w.others, []labelled{{allowButton, "Allow"}}),
		takesFocus: w.attended || len(w.fields) > 0 && byHand,
	}
}

func readForm(rows []approval.Row) *form {
	return &form{window: window{rows: rows, attended: true}, buttons: []labelled{{backButton, "Back"}}, takesFocus: true}
}

func noteForm() *form {
	question := approval.Row{Kind: approval.QuestionRow, Spans: approval.Visible(notePrompt)}
	return &form{
		window:      window{rows: []approval.Row{question}, fields: []string{"Note"}, attended: true},
		buttons:     []labelled{{denyButton, "Skip"}, {noteButton, "Send"}},
		showsTyping: true,
		takesFocus:  true,
	}
}

// width is what the rows and the buttons need.
func (f *form) width() int {
	columns, large := leastColumns, hasLargeType(f.rows)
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
	return max(min(columns, mostColumns)*columnWidth+sideRoom, len(f.buttons)*buttonWidth)
}

// shown starts the time in which nothing counts.
func (f *form) shown(now time.Time) {
	f.keys.shown(now, f.attended)
	f.guard = approval.Guard{Shown: now, HasKeyboard: f.startsInField() && !f.attended}
	if f.seen != nil {
		f.seen(f.guard)
	}
}

// startsInField is false for a window that nobody expects, so that a focus which comes
// unasked does not bring the person's typing into a field.
func (f *form) startsInField() bool { return f.takesFocus && len(f.fields) > 0 }

// focused holds the keys when the focus comes. It also comes unasked, as when the
// window that the person is typing in closes.
func (f *form) focused(now time.Time) { f.keys.awaitPause(now) }

// admitsKey drops nothing in a field, where a lost key would spoil what is typed.
func (f *form) admitsKey(now time.Time, inField bool) bool { return inField || f.keys.admits(now) }

// admitsPaste refuses several lines, of which a field would silently keep the first.
func (f *form) admitsPaste(text string) bool {
	f.refusedPaste = strings.ContainsAny(strings.TrimRight(text, "\r\n"), "\r\n")
	return !f.refusedPaste
}

// view notes that the lines from first to last are in view, out of count. A jump to the end
// leaves out those between, and text that has been wrapped afresh is new.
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

// live reports whether a button can be pressed at now.
func (f *form) live(b button, now time.Time) bool {
	if f.guard.Shown.IsZero() || !f.guard.Settled(now) {
		return false
	}
	return b != allowButton && b != passButton || f.unviewed() == 0
}

func (f *form) awaitsScrolling() bool {
	return f.buttons[len(f.buttons)-1].button == allowButton && f.unviewed() > 0
}

// title says when any answer counts.
func (f *form) title(now time.Time) string {
	switch {
	case !f.guard.Deliberate(now):
		return title
	case f.awaitsScrolling():
		return title + ": scroll through the request"
	case f.seen == nil:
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
		return "A field takes one line. Give a value of several to keygrant set on standard input."
	case len(f.fields) > 0 && !inField:
		return "Click the field before you type."
	}
	return ""
}

// A keyGate says when keys may reach a window, on a system where keygrant can hold them back.
// Unlike asking again, that lets a click count while the person's keys still do not.
type keyGate struct{ opens time.Time }

// shown keeps the gate shut for as long as the person may not have noticed the window.
func (g *keyGate) shown(now time.Time, attended bool) {
	g.opens = now.Add(approval.TypingTime)
	if attended {
		g.opens = now.Add(approval.SettleTime)
	}
}

// awaitPause keeps the gate shut until typing has paused.
func (g *keyGate) awaitPause(now time.Time) {
	if later := now.Add(approval.PauseTime); later.After(g.opens) {
		g.opens = later
	}
}

// admits reports whether a key pressed at now counts. One that does not is typing, and delays the next.
func (g *keyGate) admits(now time.Time) bool {
	if now.Before(g.opens) {
		g.awaitPause(now)
		return false
	}
	return true
}
