//go:build unix

package dialog

import (
	"fmt"

	"keygrant/internal/approval"
)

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
