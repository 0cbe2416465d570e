package dialog

import (
	"context"
	"fmt"
	"io"
	"strings"

	"keygrant/internal/approval"
)

// A kdialog is the desktop that uses the kdialog program.
//
// A request is shown as a menu, which prints the choice. kdialog's message boxes answer by exit status alone, and
// silently cut the middle out of a long line.
type kdialog struct{ program }

// allowItem starts with a symbol that is on no keyboard, since typing an item's first letter selects it.
const allowItem = "✓ Allow"

func (kdialog) screen(fields int) approval.Screen { return stepScreen(27, fields) }

func (k kdialog) show(ctx context.Context, w window) (press, error) { return inSteps(ctx, w, k) }

func (k kdialog) choose(ctx context.Context, w window) (press, error) {
	r, err := k.run(ctx, w, menuArgs(w), nil)
	if err != nil {
		return press{}, err
	}
	return readMenu(w, r)
}

func (k kdialog) enter(ctx context.Context, w window) (press, error) {
	r, err := k.run(ctx, w, []string{"--password=<p>" + escapeMarkup(w.fields[0]) + ":</p>"}, nil)
	if err != nil {
		return press{}, err
	}
	if typed, whole := strings.CutSuffix(r.stdout, "\n"); r.status == 0 && whole {
		return press{allowButton, []string{typed}}, nil
	}
	return press{}, kdialogFailure(r)
}

func (k kdialog) showDetails(ctx context.Context, r *approval.Request) error {
	_, err := k.run(ctx, window{expected: true}, []string{"--textbox=-", "980", "640"}, textBoxInput(documentText(r)))
	return err
}

func (k kdialog) note(ctx context.Context) string {
	return typedNote(k.run(ctx, window{expected: true}, []string{"--inputbox=" + notePrompt}, nil))
}

func (k kdialog) reveal(ctx context.Context, r approval.Reveal) error {
	input := textBoxInput(r.Text() + "\nOK: " + r.Done + ". Esc: cancel.")
	return revealResult(k.run(ctx, window{expected: true, isSecret: true}, []string{"--textbox=-", "760", "300"}, input))
}

// textBoxInput starts each line with a tag, as kdialog guesses for each whether it is HTML.
func textBoxInput(text string) io.Reader {
	var html strings.Builder
	for line := range strings.Lines(text) {
		html.WriteString(fixedWidth(escapeMarkup(strings.TrimSuffix(line, "\n")), "") + "\n")
	}
	return strings.NewReader(html.String())
}

// menuArgs returns the arguments for a request's menu, with Deny selected.
func menuArgs(w window) []string {
	args := []string{"--menu=" + qtHTML(w.rows), "--default=Deny"}
	// Qt limits a window to two thirds of the screen by shrinking the list, which would hide Allow. So set the size. Give
	// a position too, or kdialog picks a random one. The window still grows to the width of its text.
	const choiceHeight, frameHeight, maxDefaultHeight = 19, 75, 768 * 2 / 3
	if height := textHeight(w.rows) + choiceHeight*(len(w.others)+2) + frameHeight; height > maxDefaultHeight {
		args = append(args, fmt.Sprintf("--geometry=560x%d+30+50", height))
	}
	args = append(args, "Deny", "Deny")
	for _, other := range w.others {
		args = append(args, other.label, other.label)
	}
	return append(args, "Allow", allowItem)
}

func readMenu(w window, r reply) (press, error) {
	other, isOther := w.other(strings.TrimSuffix(r.stdout, "\n"))
	switch {
	case r.status == 0 && r.stdout == "Allow\n":
		return press{button: allowButton}, nil
	case r.status == 0 && isOther:
		return press{button: other}, nil
	case r.status == 0 && r.stdout == "Deny\n":
		return press{button: denyButton}, nil
	}
	return press{}, kdialogFailure(r)
}

// kdialogFailure explains an exit with no answer. It returns nil if the window was cancelled or closed.
func kdialogFailure(r reply) error {
	switch {
	case strings.Contains(r.stderr, "no Qt platform plugin could be initialized"):
		return approval.Unavailable("kdialog cannot open the display")
	case r.status == 127:
		return approval.Unavailable("kdialog does not start: %s", lastLine(r.stderr))
	case r.status == 1 && strings.TrimSpace(r.stdout) == "":
		return nil
	}
	return fmt.Errorf("the dialog ended without an answer (kdialog's status was %d)", r.status)
}

func fixedWidth(html, style string) string {
	return `<pre align="left" dir="ltr" style="font-family:monospace; font-size:10pt; margin:0; ` + style + `">` + html + "</pre>"
}

// partGap is the space in pixels between the parts of a request.
const partGap = 6

// textHeight estimates the height in pixels of qtHTML(rows), in the usual font.
func textHeight(rows []approval.Row) (height int) {
	for i, row := range rows {
		height += 17
		if row.Large {
			height += 8
		}
		if startsPart(rows, i) {
			height += partGap
		}
	}
	return height
}

// qtHTML returns rows as Qt's HTML. Text with a background also gets a colour, so that it is readable in a dark theme.
func qtHTML(rows []approval.Row) string {
	colour, tint := "#3584e4", "#dbe6f5"
	if isDangerous(rows) {
		colour, tint = "#c01c28", "#f0d8d9"
	}
	span := func(style, html string) string { return `<span style="` + style + `">` + html + "</span>" }
	on := func(background, html string) string { return span("color:black; background-color:"+background, html) }
	const dim = "color:#707070"

	var all strings.Builder
	for i, row := range rows {
		margin, style := escapeMarkup(row.Margin), ""
		text := approval.Markup(row.Spans, escapeMarkup, span("color:#a347ba", "%s"))
		switch row.Kind {
		case approval.QuestionRow:
			style = "font-weight:bold;"
		case approval.WarningRow:
			style = "font-weight:bold; color:#c64600;"
		case approval.DangerRow:
			style = "font-weight:bold; color:white; background-color:" + colour + ";"
		case approval.SubjectRow:
			margin, text = span("color:"+colour, margin), on(tint, text)
		case approval.ExcerptRow:
			margin, text = span(dim, margin), on(map[byte]string{0: "#dedede", '+': "#cdeadb", '-': "#f0cdce"}[row.Change], text)
		case approval.ClaimRow:
			margin, text = span(dim, margin), on("#dedede", "<i>"+text+"</i>")
		default:
			margin = span(dim, margin)
		}
		if row.Large {
			style += "font-size:15pt; font-weight:bold;"
		}
		if startsPart(rows, i) {
			style += fmt.Sprintf("margin-top:%dpx;", partGap)
		}
		all.WriteString(fixedWidth(margin+text, style))
	}
	return all.String()
}
