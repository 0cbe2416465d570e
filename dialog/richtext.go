package dialog

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"keygrant/internal/approval"
)

// These are places in colourTable. Zero is the system's own colour.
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

// mostLargeRows is how long a command may be and still be set in large type.
const mostLargeRows = 4

// A look is how a row is drawn.
type look struct {
	// font is RTF's control words for it.
	font                     string
	margin, text, background int
}

func lookOf(row approval.Row, danger bool) look {
	switch row.Kind {
	case approval.QuestionRow:
		return look{font: `\b`}
	case approval.DangerRow:
		return look{`\b`, white, white, red}
	case approval.WarningRow:
		return look{font: `\b`, margin: orange, text: orange}
	case approval.SubjectRow:
		if danger {
			return look{margin: red, background: paleRed}
		}
		return look{margin: blue, background: paleBlue}
	case approval.ExcerptRow:
		return look{margin: grey, background: map[byte]int{0: paleGrey, '+': paleGreen, '-': paleRed}[row.Change]}
	case approval.ClaimRow:
		return look{font: `\i`, margin: grey, background: paleGrey}
	}
	return look{margin: grey}
}

// A theme is what a system has to draw with.
type theme struct {
	// textFont is of fixed width. signFont has the rareSigns.
	textFont, signFont string
	// coloured is false under high contrast, where the margins alone tell the rows apart.
	coloured bool
}

// rareSigns are those of keygrant's own that a fixed-width font may lack.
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
		l, gap := lookOf(row, danger), 0
		if i == 0 || startsPart(rows, i) {
			gap = 120
		}
		if large && row.Large {
			l.font = `\b\fs28`
		}
		// Should the control wrap a row, its rest is indented, and so cannot pass for a row of keygrant's.
		fmt.Fprintf(&b, `\pard\plain\f0\fs20\li720\fi-720\sb%d%s`, gap, l.font)
		if row.Kind == approval.DangerRow {
			run(fmt.Sprintf(" %-*s", leastColumns-1, row), l.text, l.background)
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
	return n > 0 && n <= mostLargeRows
}

// escapeRichText gives as a number every character that RTF or a C string could take for more than text.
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
