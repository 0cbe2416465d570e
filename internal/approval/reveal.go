package approval

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Reveal is a secret to show to a person. Its texts are not wrapped, so they must contain their own line breaks.
type Reveal struct {
	Title, Secret, Advice string
	// Done is the label of the button that confirms, such as "I have saved it".
	Done string
}

// A Display is a channel on this computer that can show a secret. It keeps the secret out of keygrant's output, files
// and programs' arguments.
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

// Rows returns the rows to draw. The secret has no margin, so that it can be copied exactly.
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
