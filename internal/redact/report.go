package redact

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// A Report says what a Writer changed.
type Report struct {
	// Count is the number of markers written, and Names lists the secrets that they stand for.
	Count int
	Names []string
	// Binary is set if the stream is not text, so that a marker in it is damage.
	Binary bool
}

// Report returns what w has changed so far.
func (w *Writer) Report() Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.report
}

func (r *Report) add(o *owner) {
	r.Count++
	if o.names != nil && !slices.Contains(r.Names, o.names[0]) {
		r.Names = append(r.Names, o.names[0])
	}
}

// isInBinaryData reports whether a match is next to control bytes or invalid UTF-8. That detects binary formats that need
// not contain a NUL, such as protobuf and MessagePack.
func isInBinaryData(buf []byte, s span) bool {
	const near = 32
	if last, size := utf8.DecodeLastRune(buf[:s.start]); last == utf8.RuneError && size == 1 {
		return true
	}
	return bytes.ContainsFunc(buf[max(0, s.start-near):min(len(buf), s.end+near)], func(r rune) bool {
		inText := '\a' <= r && r <= '\r' || r == escape
		return r < ' ' && !inText
	})
}
