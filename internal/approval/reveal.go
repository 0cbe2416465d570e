package approval

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Reveal is a secret text for a person's eyes. It holds its own line breaks.
type Reveal struct {
	Title, Secret, Advice string
	// Done is what the person says by closing it, such as "I have saved it".
	Done string
}

// A Display is a channel at this computer. It keeps a Reveal out of pipes, files and programs' arguments.
type Display interface {
	// Reveal returns nil only once the person has seen the text and chosen Done.
	Reveal(ctx context.Context, r Reveal) error
}

// ErrNotConfirmed means that a Reveal was closed without Done.
var ErrNotConfirmed = errors.New("it was cancelled")

// IsCopyable reports whether text can be drawn as it is, and copied back unchanged.
func IsCopyable(text string) bool {
	isHidden := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }
	return utf8.ValidString(text) && !strings.ContainsFunc(text, isHidden)
}

// Rows gives the secret no margin, so that it can be copied as it is.
func (r Reveal) Rows() []Row {
	var rows []Row
	add := func(kind Kind, text string) {
		for line := range strings.SplitSeq(text, "\n") {
			row := Row{Kind: kind, Spans: []Span{{Text: line}}}
			if kind != SubjectRow || !IsCopyable(line) {
				row.Spans = Visible(line)
			}
			rows = append(rows, row)
		}
	}
	add(QuestionRow, r.Title)
	add(SubjectRow, r.Secret)
	add(NoteRow, r.Advice)
	return rows
}

// Text is Rows for a window that has no styles.
func (r Reveal) Text() string { return Draw(r.Rows(), "", Row.String) + "\n" }
