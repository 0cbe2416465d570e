//go:build unix

package dialog

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"keygrant/internal/approval"
)

//go:embed alert.js
var alertScript string

// An osascript is the desktop of macOS. alert.js draws its windows.
type osascript struct {
	// run runs a script with input on its standard input.
	run   func(ctx context.Context, script string, input []byte) (reply, error)
	works atomic.Bool
}

// An alert is the input of alert.js, which documents the fields.
type alert struct {
	Runs     []textRun     `json:"runs"`
	Fields   []alertField  `json:"fields,omitempty"`
	Buttons  []alertButton `json:"buttons"`
	SettleMs int64         `json:"settleMs"`
	TypingMs int64         `json:"typingMs"`
	PauseMs  int64         `json:"pauseMs"`
	Dry      bool          `json:"dry"`
}

type alertField struct {
	Label  string `json:"label"`
	Hidden bool   `json:"hidden"`
}

type alertButton struct {
	Label  string `json:"label"`
	Key    string `json:"key"`
	Allows bool   `json:"allows"`
}

type alertReply struct {
	Unavailable, Button string
	Typed               []string
	ShownMs             int64
}

const escapeKey = "\x1b"

// newAlert returns an alert that the person expects, so keys count as soon as clicks do.
func newAlert(runs []textRun, buttons ...alertButton) alert {
	settle := approval.SettleTime.Milliseconds()
	return alert{Runs: runs, Buttons: buttons, SettleMs: settle, TypingMs: settle}
}

// screen assumes a width of 1280 points. The text scrolls, and may be about twice the window's height.
func (*osascript) screen(int) approval.Screen {
	return approval.Screen{Widths: []int{84, 110}, Rows: 60, HasLarge: true}
}

// check builds a window without showing it.
func (o *osascript) check() error {
	if os.Getenv("SSH_CONNECTION") != "" {
		return approval.Unavailable("this is an SSH session, and a dialog would open on the Mac's own screen")
	}
	if o.works.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	a := noteAlert()
	a.Dry = true
	if _, err := o.ask(ctx, a); err != nil {
		return approval.Unavailable("%v", err)
	}
	o.works.Store(true)
	return nil
}

func (o *osascript) show(ctx context.Context, w window) (press, error) {
	// AppKit makes the first button the default, so that is Deny.
	a := newAlert(textRuns(w.rows), alertButton{Label: "Deny", Key: escapeKey})
	for _, other := range w.others {
		a.Buttons = append(a.Buttons, alertButton{Label: other.label})
	}
	a.Buttons = append(a.Buttons, alertButton{Label: "Allow", Allows: true})
	for _, label := range w.fields {
		a.Fields = append(a.Fields, alertField{label, true})
	}
	a.PauseMs = approval.PauseTime.Milliseconds()
	if !w.expected {
		a.TypingMs = approval.TypingTime.Milliseconds()
	}
	r, err := o.ask(ctx, a)
	if err != nil {
		return press{}, err
	}
	// The script keeps keys from the buttons, but not from a field.
	w.onShown(approval.Guard{Shown: time.Now().Add(-time.Duration(r.ShownMs) * time.Millisecond), HasKeyboard: len(w.fields) > 0})
	if r.Button == "Allow" {
		return press{allowButton, r.Typed}, nil
	}
	other, _ := w.other(r.Button)
	return press{button: other}, nil
}

func (o *osascript) showDetails(ctx context.Context, r *approval.Request) error {
	_, err := o.ask(ctx, newAlert([]textRun{plainRun(documentText(r))}, alertButton{Label: "Back", Key: escapeKey}))
	return err
}

func (o *osascript) reveal(ctx context.Context, r approval.Reveal) error {
	reply, err := o.ask(ctx, newAlert(textRuns(r.Rows()), alertButton{Label: r.Done}, alertButton{Label: "Cancel", Key: escapeKey}))
	if err == nil && reply.Button != r.Done {
		return approval.ErrNotConfirmed
	}
	return err
}

func noteAlert() alert {
	a := newAlert([]textRun{plainRun(notePrompt)}, alertButton{Label: "Send", Key: "\r"}, alertButton{Label: "Skip", Key: escapeKey})
	a.Fields = []alertField{{Label: "Note"}}
	return a
}

func (o *osascript) note(ctx context.Context) string {
	r, err := o.ask(ctx, noteAlert())
	if err != nil || r.Button != "Send" {
		return ""
	}
	return strings.TrimSpace(r.Typed[0])
}

// ask shows a. It returns an error unless the reply names one of a's buttons and has an entry for each field.
func (o *osascript) ask(ctx context.Context, a alert) (r alertReply, err error) {
	input, err := json.Marshal(a)
	if err != nil {
		return r, err
	}
	out, err := o.run(ctx, alertScript, input)
	if err != nil {
		return r, err
	}
	if out.status != 0 || json.Unmarshal([]byte(out.stdout), &r) != nil {
		return alertReply{}, fmt.Errorf("the dialog ended without an answer (osascript's status was %d: %s)",
			out.status, cmp.Or(lastLine(out.stderr), "no message"))
	}
	if r.Unavailable != "" {
		return alertReply{}, approval.Unavailable("%s", approval.Line(r.Unavailable))
	}
	isButton := slices.ContainsFunc(a.Buttons, func(b alertButton) bool { return b.Label == r.Button })
	if !a.Dry && (!isButton || len(r.Typed) != len(a.Fields)) {
		return alertReply{}, errors.New("the dialog ended without an answer (osascript named no button)")
	}
	return r, nil
}

// A textRun is text in one style. Its colours are names of NSColor's, which follow dark mode.
type textRun struct {
	Text  string `json:"text"`
	Size  int    `json:"size"`
	Bold  bool   `json:"bold"`
	Ink   string `json:"ink"`
	Paper string `json:"paper,omitempty"`
	// Tint is how opaque Paper is.
	Tint float64 `json:"tint"`
}

func plainRun(text string) textRun { return textRun{Text: text, Size: 12, Ink: "labelColor"} }

// textRuns draws rows for alert.js.
func textRuns(rows []approval.Row) (runs []textRun) {
	accent := "systemBlueColor"
	if isDangerous(rows) {
		accent = "systemRedColor"
	}
	for i, row := range rows {
		if i > 0 {
			runs = append(runs, plainRun("\n"))
		}
		if startsPart(rows, i) {
			runs = append(runs, textRun{Text: "\n", Size: 4, Ink: "labelColor"})
		}
		if row.Kind == approval.DangerRow {
			runs = append(runs, textRun{Text: fmt.Sprintf(" %-83s", row), Size: 12, Bold: true, Ink: "whiteColor", Paper: accent, Tint: 1})
			continue
		}
		margin, body := rowStyles(row, accent)
		margin.Text = row.Margin
		runs = append(runs, margin)
		for _, span := range row.Spans {
			run := body
			run.Text = span.Text
			if span.Sign {
				run.Ink = "systemPurpleColor"
			}
			runs = append(runs, run)
		}
	}
	return runs
}

func rowStyles(row approval.Row, accent string) (margin, body textRun) {
	margin, body = plainRun(""), plainRun("")
	margin.Ink, body.Tint = "secondaryLabelColor", 0.18
	switch row.Kind {
	case approval.QuestionRow:
		body.Bold = true
	case approval.WarningRow:
		body.Bold, body.Ink = true, "systemOrangeColor"
		margin = body
	case approval.SubjectRow:
		margin.Ink, body.Paper = accent, accent
		if row.Large {
			margin.Size, body.Size, body.Bold = 18, 18, true
		}
	case approval.ExcerptRow:
		body.Paper = map[byte]string{0: "systemGrayColor", '+': "systemGreenColor", '-': "systemRedColor"}[row.Change]
	case approval.ClaimRow:
		body.Paper = "systemGrayColor"
	}
	return margin, body
}
