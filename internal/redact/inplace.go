package redact

import (
	"bytes"
	"io"
	"slices"
)

// InPlace returns a Writer that keeps every byte at its offset, so that lengths and ranges stay valid. A marker is padded
// with *, or replaced by them if it does not fit. The Writer has no timer, and writes to dst only during calls to its
// methods. It must be closed.
func (s *Set) InPlace(dst io.Writer) *Writer {
	return &Writer{set: s, dst: dst, noTimer: true, inPlace: true}
}

// Flush writes all that was held back, except an unfinished word.
func (w *Writer) Flush() error { return w.flush(paused) }

// FlushWord writes the unfinished word too. Call it when nothing has followed that word for [WordWait].
func (w *Writer) FlushWord() error { return w.flush(stalled) }

func (w *Writer) flush(mode flushMode) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.process(mode)
	return w.err
}

// Holds reports whether anything is held back.
func (w *Writer) Holds() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent < len(w.buf)
}

// padding describes the bytes hidden since the last marker, which InPlace must replace with as many others.
type padding struct {
	length    int
	notNumber bool
}

func (g *padding) add(hidden []byte) {
	g.length += len(hidden)
	g.notNumber = g.notNumber || slices.ContainsFunc(hidden, func(c byte) bool { return !isDigit(c) })
}

// fill appends as many bytes as were hidden. Digits are replaced by digits, so that a JSON number stays valid.
func (g *padding) fill(out []byte, marker string) []byte {
	filler := []byte("*")
	if !g.notNumber && marker != "" {
		marker, filler = "", []byte("9")
	}
	if len(marker) > g.length {
		marker = ""
	}
	return append(append(out, marker...), bytes.Repeat(filler, g.length-len(marker))...)
}
