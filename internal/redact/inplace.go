package redact

import (
	"bytes"
	"io"
	"slices"
)

// InPlace returns a Writer that keeps every byte at its offset, so that lengths and
// ranges still hold: a marker is filled out with *, or gives way to them. It has no
// timer, and writes to dst only within its own methods. It must be closed.
func (s *Set) InPlace(dst io.Writer) *Writer {
	return &Writer{set: s, dst: dst, patient: true, inPlace: true}
}

// Flush writes all that was held back, except an unfinished word.
func (w *Writer) Flush() error { return w.flush(paused) }

// FlushWord writes the unfinished word too. It is for when nothing has followed it for [WordWait].
func (w *Writer) FlushWord() error { return w.flush(stalled) }

func (w *Writer) flush(how ending) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(how)
	return w.err
}

// Holds reports whether anything is held back.
func (w *Writer) Holds() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent < len(w.buf)
}

// A gap is what has been hidden since the last marker was written.
type gap struct {
	length    int
	notNumber bool
}

func (g *gap) add(hidden []byte) {
	g.length += len(hidden)
	g.notNumber = g.notNumber || slices.ContainsFunc(hidden, func(c byte) bool { return !isDigit(c) })
}

// fill appends as many bytes as were hidden. A number stays one, as JSON has it without quotes.
func (g *gap) fill(out []byte, marker string) []byte {
	filler := []byte("*")
	if !g.notNumber && marker != "" {
		marker, filler = "", []byte("9")
	}
	if len(marker) > g.length {
		marker = ""
	}
	return append(append(out, marker...), bytes.Repeat(filler, g.length-len(marker))...)
}
