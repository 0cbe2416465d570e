package approval

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Document is a part of a request that is too long to put on screen with the
// rest, such as a script. Every channel has a way to read it whole.
type Document struct {
	// Title begins with keygrant's own words, such as "the script", so that a file's name cannot imitate another title.
	Title string `json:"title"`
	Text  string `json:"text"`
	// Optional is set if a phone may leave the document out, with a warning, when it is too large.
	Optional bool `json:"optional,omitempty"`
	// Diff is set if lines that begin with + and - were added and removed.
	Diff bool `json:"diff,omitempty"`
}

// AllDocuments returns what Details shows: the documents, and then the details as one more document.
func (r *Request) AllDocuments() []Document {
	if len(r.Details) == 0 {
		return r.Documents
	}
	var text strings.Builder
	for _, fact := range r.Details {
		text.WriteString(Line(fact.Label) + ": " + Line(fact.Text) + "\n")
	}
	return append(slices.Clip(r.Documents), Document{Title: "about this request", Text: text.String()})
}

// chunks yields the text a line at a time, and a long line in parts, so that
// drawing a large document takes little memory.
func (d Document) chunks() iter.Seq[string] {
	const maxChunk = 16 << 10
	return func(yield func(string) bool) {
		for line := range strings.Lines(d.Text) {
			for line != "" {
				end := min(len(line), maxChunk)
				for n := 0; n < utf8.UTFMax && end < len(line) && !utf8.RuneStart(line[end]); n++ {
					end--
				}
				if !yield(line[:end]) {
					return
				}
				line = line[end:]
			}
		}
	}
}

// DocumentRows yields the request's documents as rows of at most width columns.
func (r *Request) DocumentRows(width int) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, d := range r.AllDocuments() {
			// The margin stops the wrapped part of a long title from looking like another title.
			for _, row := range (layoutOptions{width: width}).rows(Row{Kind: QuestionRow}, "┆ ", glyphs(d.Title), atWords) {
				if !yield(row) {
					return
				}
			}
			for piece := range d.chunks() {
				for _, line := range wrap(glyphs(piece), width-2, anywhere) {
					if !yield(Row{Kind: SubjectRow, Margin: "│ ", Spans: mergeSpans(line)}) {
						return
					}
				}
			}
		}
	}
}

// spans returns the text for a page that wraps by itself.
func (d Document) spans() []Span {
	spans := []Span{}
	for piece := range d.chunks() {
		if spans = append(spans, Visible(piece)...); strings.HasSuffix(piece, "\n") {
			spans[len(spans)-1].Text += "\n"
		}
	}
	return spans
}

// DocumentSize returns how many bytes the request's documents hold.
func (r *Request) DocumentSize() (n int) {
	for _, d := range r.Documents {
		n += len(d.Text)
	}
	return n
}

// WithoutOptional returns the request without its optional documents, and with a warning that says so.
func (r Request) WithoutOptional() Request {
	kept := slices.DeleteFunc(slices.Clone(r.Documents), func(d Document) bool { return d.Optional })
	if len(kept) < len(r.Documents) {
		r.Documents, r.Warnings = kept, append(slices.Clip(r.Warnings), "Its scripts are too large to read here.")
	}
	return r
}
