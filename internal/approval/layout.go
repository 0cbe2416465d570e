package approval

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Kind says what part of a request a row shows.
type Kind int

// The kinds of row.
const (
	QuestionRow Kind = iota
	DangerRow
	WarningRow
	NoteRow
	SubjectRow
	ExcerptRow
	FactRow
	ClaimRow
)

// claimMargin begins every row of an agent's words. As it starts with a letter, it also
// keeps a row of Arabic or Hebrew from being drawn with its margin on the right.
const claimMargin = "Agent claims > "

// A Row is one line on a screen.
type Row struct {
	Kind Kind
	// Margin is the start of the row, which keygrant writes. Every row of the subject has one, so a command cannot
	// imitate the text around it.
	Margin string
	Spans  []Span
	// Large is set on a subject row that is drawn in type 1.5 times the usual size.
	Large bool
	// Change is + or - for a line that a script has gained or lost.
	Change byte
}

// String returns the row as plain text.
func (r Row) String() string { return r.Margin + Text(r.Spans) }

// A Screen is the space that a channel has for a request.
type Screen struct {
	// Widths are the numbers of columns to try, in order of preference.
	Widths []int
	Rows   int
	// HasLarge is set if it can draw a Large row.
	HasLarge bool
}

// Layout breaks the request into rows, and reports whether they fit the screen. To make them fit, it first drops
// large type, then the excerpts, and then joins the command's lines, with a sign for each line break. Nothing else is
// ever left out.
func (r *Request) Layout(screen Screen) (rows []Row, fits bool) {
	large := screen.HasLarge && r.SubjectFirst
	for _, f := range []layoutOptions{{large: large, excerpts: true}, {excerpts: true}, {}, {style: atWords}, {style: anywhere}} {
		for _, f.width = range screen.Widths {
			if rows = r.rows(f); height(rows) <= screen.Rows {
				return rows, true
			}
		}
	}
	return rows, false
}

// layoutOptions describe one attempt to lay out a request.
type layoutOptions struct {
	width           int
	style           wrapMode
	large, excerpts bool
}

// A wrapMode says where a row may end.
type wrapMode int

const (
	atLines wrapMode = iota // at line breaks and between words
	atWords
	anywhere
)

func (r *Request) rows(f layoutOptions) []Row {
	danger := f.rows(Row{Kind: DangerRow, Margin: "!! "}, "!! ", glyphs(r.Danger), atWords)
	question := f.rows(Row{Kind: QuestionRow}, "", glyphs(r.Question), atWords)
	for _, warning := range r.Warnings {
		question = append(question, f.rows(Row{Kind: WarningRow, Margin: "! "}, "! ", glyphs(warning), atWords)...)
	}
	labels := 0
	for _, fact := range slices.Concat(r.Notes, r.Facts) {
		labels = max(labels, columns(fact.Label))
	}
	question = append(question, f.facts(NoteRow, r.Notes, labels)...)
	subject := f.rows(Row{Kind: SubjectRow, Margin: "│ ", Large: f.large}, "│ ", glyphs(r.Subject), f.style)

	rows := slices.Concat(danger, question, subject)
	if r.SubjectFirst {
		rows = slices.Concat(danger, subject, question)
	}
	if f.excerpts {
		for _, excerpt := range r.Excerpts {
			rows = append(rows, f.excerpt(excerpt)...)
		}
	}
	rows = append(rows, f.facts(FactRow, r.Facts, labels)...)
	for _, claim := range r.Claims {
		text := proseGlyphs(claim.Label + ": " + claim.Text)
		rows = append(rows, f.rows(Row{Kind: ClaimRow, Margin: claimMargin}, claimMargin, text, max(f.style, atWords))...)
	}
	return rows
}

// rows wraps text into copies of row. Each row after the first has the margin rest.
func (f layoutOptions) rows(row Row, rest string, text []Span, style wrapMode) (rows []Row) {
	if row.Large {
		f.width = max(f.width*2/3, 72)
	}
	for _, line := range wrap(text, max(f.width-columns(row.Margin), 12), style) {
		if last := &line[len(line)-1]; last.Text == " " && row.Kind == SubjectRow {
			*last = Span{spaceSign, true}
		}
		row.Spans = mergeSpans(line)
		rows = append(rows, row)
		row.Margin = rest
	}
	return rows
}

func (f layoutOptions) facts(kind Kind, facts []Fact, labels int) (rows []Row) {
	rest := strings.Repeat(" ", labels) + "┆ "
	for _, fact := range facts {
		label := Line(fact.Label) + ":"
		label += strings.Repeat(" ", max(1, labels+2-columns(label)))
		rows = append(rows, f.rows(Row{Kind: kind, Margin: label}, rest, glyphs(fact.Text), max(f.style, atWords))...)
	}
	return rows
}

// excerpt lays out an excerpt. The wrapped part of a long line has its own margin, so that it cannot look like a new line.
func (f layoutOptions) excerpt(d Document) []Row {
	rows := f.rows(Row{Kind: ExcerptRow, Margin: "┌ "}, "┌ ", glyphs(d.Title), atWords)
	for line := range strings.Lines(d.Text) {
		row := Row{Kind: ExcerptRow, Margin: "┊ "}
		if d.Diff && (line[0] == '+' || line[0] == '-') {
			row.Change = line[0]
		}
		if strings.TrimSpace(line) != "" {
			rows = append(rows, f.rows(row, "┊┊ ", glyphs(strings.TrimSuffix(line, "\n")), atWords)...)
		}
	}
	return rows
}

func wrap(glyphs []Span, width int, style wrapMode) [][]Span {
	var lines [][]Span
	for len(glyphs) > 0 {
		end, used, gap := 0, 0, 0
		for ; end < len(glyphs); end++ {
			if used += columns(glyphs[end].Text); used > width && end > 0 {
				if gap > 0 && style != anywhere {
					end = gap
				}
				break
			}
			if style == atLines && glyphs[end] == (Span{lineEndSign, true}) {
				end++
				break
			}
			if glyphs[end].Text == " " && used > width/3 {
				gap = end + 1
			}
		}
		lines, glyphs = append(lines, glyphs[:end]), glyphs[end:]
	}
	return lines
}

// columns returns an upper bound on the width of text in a fixed-width font.
func columns(text string) int {
	n := 0
	for _, r := range text {
		switch {
		case r >= 0x1f000, r >= 0x2600 && r < 0x2800: // emoji overflow two columns
			n += 3
		case r >= 0x2e80, r >= 0x590 && r < 0x1e00: // these scripts have no fixed-width font
			n += 2
		default:
			n++
		}
	}
	return n
}

// height counts rows, allowing for the taller ones that need a second font.
func height(rows []Row) int {
	quarters := 0
	for _, row := range rows {
		quarters += 4
		if row.Large {
			quarters += 3
		}
		if slices.ContainsFunc(row.Spans, func(s Span) bool { return columns(s.Text) > utf8.RuneCountInString(s.Text) }) {
			quarters++
		}
	}
	return (quarters + 3) / 4
}

// Draw joins rows into text, with gap between the parts of the request.
func Draw(rows []Row, gap string, draw func(Row) string) string {
	var b strings.Builder
	for i, row := range rows {
		if i > 0 {
			b.WriteByte('\n')
			if rows[i-1].Kind != row.Kind {
				b.WriteString(gap + "\n")
			}
		}
		b.WriteString(draw(row))
	}
	return b.String()
}
