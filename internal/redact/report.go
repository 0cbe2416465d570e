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

// amidBinary notices a format that need not hold a NUL, such as protobuf or
// MessagePack, by the control bytes around a match or the length that precedes it.
func amidBinary(buf []byte, s span) bool {
	const near = 32
	if last, size := utf8.DecodeLastRune(buf[:s.start]); last == utf8.RuneError && size == 1 {
		return true
	}
	return bytes.ContainsFunc(buf[max(0, s.start-near):min(len(buf), s.end+near)], func(r rune) bool {
		inText := '\a' <= r && r <= '\r' || r == escape
		return r < ' ' && !inText
	})
}
