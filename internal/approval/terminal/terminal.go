// Package terminal asks the person at keygrant's controlling terminal. It never
// touches standard input or output, which belong to the command.
//
// An agent can type into a terminal too, so only the passphrase approves here.
package terminal

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"keygrant/internal/approval"
)

// ErrNone means that keygrant has no terminal, or is running in the background.
var ErrNone = errors.New("there is no terminal")

// Exists reports whether Open would succeed.
func Exists() bool {
	t, err := Open()
	if err == nil {
		t.Close()
	}
	return err == nil
}

// Close releases the terminal.
func (t *Terminal) Close() {
	_, _ = t.in.Close(), t.out.Close() // on Unix they are one file, and the second call does nothing
}

// Printf writes to the terminal. Text from outside must go through approval.Line.
func (t *Terminal) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(t.out, format, args...)
}

func (t *Terminal) size() (width, height int) {
	width, height, err := term.GetSize(int(t.out.Fd()))
	if err != nil || width < 20 {
		return 80, 24
	}
	return width, height
}

// Show draws a request.
func (t *Terminal) Show(r *approval.Request) {
	width, height := t.size()
	// A request that does not fit is still printed whole, and can be read in the scrollback.
	rows, fits := r.Layout(approval.Screen{Widths: []int{min(width-1, 100), width - 1}, Rows: height - 6})
	if !fits && rows[0].Kind == approval.DangerRow {
		rows = append(rows, rows[0]) // the first row has scrolled away by the time that the person is asked
	}
	// The reset undoes whatever an earlier program did to make text invisible.
	t.Printf("%s\n%s\n\n", style("0", ""), approval.Draw(rows, "", drawRow))
}

func drawRow(row approval.Row) string {
	text := approval.Markup(row.Spans, func(plain string) string { return plain }, style("35", "%s"))
	switch row.Kind {
	case approval.QuestionRow:
		return style("1", text)
	case approval.SubjectRow:
		return style("2", row.Margin) + style("1", text)
	case approval.DangerRow:
		return style("1;37;41", row.Margin+text+" ")
	case approval.ExcerptRow:
		return style("2", row.Margin) + style(map[byte]string{0: "39", '+': "32", '-': "31"}[row.Change], text)
	case approval.WarningRow:
		return style("1;33", row.Margin+text)
	default:
		return style("2", row.Margin) + text
	}
}

func style(code, text string) string {
	isPlain := os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"
	if isPlain || text == "" && code != "0" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
