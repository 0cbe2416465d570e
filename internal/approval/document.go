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
	// Title begins with keygrant's own words, such as "the script", so that no file's name can pass for another part.
	Title string `json:"title"`
	Text  string `json:"text"`
	// Optional is set on one that a phone may say it has no room for.
	Optional bool `json:"optional,omitempty"`
	// Diff is set if lines that begin with + and - were added and removed.
	Diff bool `json:"diff,omitempty"`
}

// Reading returns all that is behind Details: the documents, and then the details.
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

// pieces yields the text a line at a time, and a long line in parts, so that
// drawing a large document takes little memory.
func (d Document) pieces() iter.Seq[string] {
	const most = 16 << 10
	return func(yield func(string) bool) {
		for line := range strings.Lines(d.Text) {
			for line != "" {
				end := min(len(line), most)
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
			// The margin keeps the rest of a long name from passing for another title.
			for _, row := range (form{width: width}).rows(Row{Kind: QuestionRow}, "┆ ", glyphs(d.Title), atWords) {
				if !yield(row) {
					return
				}
			}
			for piece := range d.pieces() {
				for _, line := range wrap(glyphs(piece), width-2, anywhere) {
					if !yield(Row{Kind: SubjectRow, Margin: "│ ", Spans: merged(line)}) {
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
	for piece := range d.pieces() {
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

// WithoutOptional returns the request less its optional documents, with a warning that says so.
func (r Request) WithoutOptional() Request {
	kept := slices.DeleteFunc(slices.Clone(r.Documents), func(d Document) bool { return d.Optional })
	if len(kept) < len(r.Documents) {
		r.Documents, r.Warnings = kept, append(slices.Clip(r.Warnings), "Its scripts are too large to read here.")
	}
	return r
}
