package dialog

import (
	"fmt"
	"slices"
	"strings"

	"keygrant/internal/approval"
)

// This file, osascript.go and form.go can be tested on any system. They build each dialog's input and parse its reply.

// A reply is a dialog program's output and exit status. The status is -1 after a signal.
type reply struct {
	status         int
	stdout, stderr string
}

// zenityScreen returns the space in zenity 3's window on a 1366x768 screen, in the font that markup sets.
func zenityScreen(fields int) approval.Screen {
	return approval.Screen{Widths: []int{84, 110, 150}, Rows: 35 - 2*fields, HasLarge: true}
}

func zenityArgs(w window) []string {
	args := []string{"--text=" + markup(w.rows)}
	var others []string
	for _, other := range w.others {
		others = append(others, "--extra-button="+other.label)
	}
	if len(w.fields) == 0 {
		// With --switch the pressed label is printed, and Return presses the first.
		args = append(args, "--question", "--switch", "--no-wrap", "--extra-button=Deny")
		return slices.Concat(args, others, []string{"--extra-button=Allow"})
	}
	args = slices.Concat(args, others, []string{"--forms", "--separator=\x1f", "--cancel-label=Deny", "--ok-label=Allow"})
	for _, field := range w.fields {
		args = append(args, "--add-password="+field)
	}
	return args
}

func markup(rows []approval.Row) string {
	colour := "#3584e4"
	if isDangerous(rows) {
		colour = "#c01c28"
	}
	text := approval.Draw(rows, `<span font="4"> </span>`, func(row approval.Row) string {
		margin := escapeMarkup(row.Margin)
		text := approval.Markup(row.Spans, escapeMarkup, `<span foreground="#c061cb">%s</span>`)
		switch row.Kind {
		case approval.QuestionRow:
			return "<b>" + text + "</b>"
		case approval.WarningRow:
			return `<span foreground="#c64600" weight="bold">` + margin + text + "</span>"
		case approval.SubjectRow:
			font := map[bool]string{false: "10", true: "Bold 15"}[row.Large]
			return fmt.Sprintf(`<span font="Monospace %s"><span foreground="%s">%s</span>`+
				`<span background="%[2]s" bgalpha="12%%">%[4]s</span></span>`, font, colour, margin, text)
		case approval.DangerRow:
			return fmt.Sprintf(`<span background="%s" foreground="white" weight="bold"> %-83s</span>`, colour, margin+text)
		case approval.ExcerptRow:
			tint := map[byte]string{0: "#808080", '+': "#2ec27e", '-': "#e01b24"}[row.Change]
			return fmt.Sprintf(`<span alpha="60%%">%s</span><span background="%s" bgalpha="18%%">%s</span>`, margin, tint, text)
		case approval.ClaimRow:
			return `<span alpha="60%">` + margin + `</span><span background="#808080" bgalpha="15%" style="italic">` + text + "</span>"
		default:
			return `<span alpha="60%">` + margin + "</span>" + text
		}
	})
	// With one fixed-width font, the window's size follows from counting characters. Ligatures are off, so that every
	// character keeps its own shape.
	return `<span font="Monospace 10" weight="normal" font_features="liga=0,calt=0">` + text + "</span>"
}

func readZenity(w window, r reply) (press, error) {
	typed := strings.Split(strings.TrimSuffix(r.stdout, "\n"), "\x1f")
	other, isOther := w.other(strings.TrimSuffix(r.stdout, "\n"))
	switch {
	case len(w.fields) == 0 && r.status == 1 && r.stdout == "Allow\n":
		return press{button: allowButton}, nil
	case len(w.fields) > 0 && r.status == 0 && len(typed) == len(w.fields):
		return press{allowButton, typed}, nil
	case r.status == 1 && isOther:
		return press{button: other}, nil
	case r.status == 1 && r.stdout == "" && strings.Contains(r.stderr, "open display"):
		return press{}, approval.Unavailable("zenity cannot open the display")
	case r.status == 1 && (r.stdout == "Deny\n" || r.stdout == ""):
		return press{button: denyButton}, nil
	case r.status == 127 || r.status == 255:
		return press{}, approval.Unavailable("zenity does not start: %s", lastLine(r.stderr))
	}
	return press{}, fmt.Errorf("the dialog ended without an answer (zenity's status was %d)", r.status)
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return approval.Line(text[strings.LastIndexByte(text, '\n')+1:])
}
