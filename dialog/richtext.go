package dialog

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"keygrant/internal/approval"
)

// These are indexes into colourTable. Zero is the system's own colour.
const (
	systemColour = iota
	white
	grey
	blue
	red
	orange
	purple
	paleGrey
	paleBlue
	paleRed
	paleGreen
)

const colourTable = `{\colortbl;\red255\green255\blue255;\red96\green96\blue96;\red28\green113\blue216;` +
	`\red192\green28\blue40;\red176\green62\blue0;\red145\green65\blue172;\red234\green234\blue234;` +
	`\red222\green234\blue250;\red250\green222\blue224;\red212\green242\blue224;}`

// maxLargeRows is how long a command may be and still be set in large type.
const maxLargeRows = 4

// A rowStyle is how a row is drawn.
type rowStyle struct {
	// font holds RTF control words.
	font                     string
	margin, text, background int
}

func rowStyleOf(row approval.Row, danger bool) rowStyle {
	switch row.Kind {
	case approval.QuestionRow:
		return rowStyle{font: `\b`}
	case approval.DangerRow:
		return rowStyle{`\b`, white, white, red}
	case approval.WarningRow:
		return rowStyle{font: `\b`, margin: orange, text: orange}
	case approval.SubjectRow:
		if danger {
			return rowStyle{margin: red, background: paleRed}
		}
		return rowStyle{margin: blue, background: paleBlue}
	case approval.ExcerptRow:
		return rowStyle{margin: grey, background: map[byte]int{0: paleGrey, '+': paleGreen, '-': paleRed}[row.Change]}
	case approval.ClaimRow:
		return rowStyle{font: `\i`, margin: grey, background: paleGrey}
	}
	return rowStyle{margin: grey}
}

// A theme is the fonts and colours that a system offers.
type theme struct {
	// textFont is of fixed width. signFont has the rareSigns.
	textFont, signFont string
	// coloured is false under high contrast, where the margins alone tell the rows apart.
	coloured bool
}

// rareSigns are keygrant's own signs that a fixed-width font may lack.
const rareSigns = "↵⇥␣┊┆"

// richText returns rows as RTF for Windows's rich edit control, followed by one empty line.
func richText(rows []approval.Row, t theme) string {
	var b strings.Builder
	run := func(text string, colour, background int) {
		if !t.coloured {
			colour, background = systemColour, systemColour
		}
		fmt.Fprintf(&b, `\cf%d\highlight%d %s`, colour, background, escapeRichText(text))
	}
	danger, large := isDangerous(rows), hasLargeType(rows)

	fmt.Fprintf(&b, `{\rtf1\ansi\deff0\uc1{\fonttbl{\f0\fmodern\fprq1\fcharset0 %s;}{\f1\fnil\fcharset0 %s;}}%s`,
		t.textFont, t.signFont, colourTable)
	for i, row := range rows {
		l, gap := rowStyleOf(row, danger), 0
		if i == 0 || startsPart(rows, i) {
			gap = 120
		}
		if large && row.Large {
			l.font = `\b\fs28`
		}
		// If the control wraps a row, the rest is indented, so that it cannot look like one of keygrant's own rows.
		fmt.Fprintf(&b, `\pard\plain\f0\fs20\li720\fi-720\sb%d%s`, gap, l.font)
		if row.Kind == approval.DangerRow {
			run(fmt.Sprintf(" %-*s", minColumns-1, row), l.text, l.background)
		} else {
			run(row.Margin, l.margin, systemColour)
			for _, span := range row.Spans {
				run(span.Text, map[bool]int{false: l.text, true: purple}[span.Sign], l.background)
			}
		}
		b.WriteString(`\highlight0\par`)
	}
	// A reader may drop the last paragraph if it is empty.
	b.WriteString(`\pard\plain\f0\fs8  }`)
	return b.String()
}

func hasLargeType(rows []approval.Row) bool {
	n := 0
	for _, row := range rows {
		if row.Large {
			n++
		}
	}
	return n > 0 && n <= maxLargeRows
}

// escapeRichText writes as a Unicode escape every character that is not printable ASCII, or is special in RTF.
func escapeRichText(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case strings.ContainsRune(rareSigns, rune(unit)):
			fmt.Fprintf(&b, `\f1\u%d?\f0 `, unit)
		case unit < ' ', unit > '~', unit == '\\', unit == '{', unit == '}':
			fmt.Fprintf(&b, `\u%d?`, int16(unit))
		default:
			b.WriteByte(byte(unit))
		}
	}
	return b.String()
}
