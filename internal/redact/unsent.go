package redact

import (
	"bytes"
	"time"
)

// HoldsFor returns how much longer w waits for the rest of an unfinished word, or 0 if it has none.
func (w *Writer) HoldsFor() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sent == len(w.buf) {
		return 0
	}
	return max(0, WordWait-time.Since(w.lastWrite))
}

// TakeUnsent removes and returns what w is holding back, unmasked, so that another Writer can go on with a
// stream that may be in the middle of a value. It takes nothing from a stream that has been quiet for that long.
func (w *Writer) TakeUnsent(quiet time.Duration) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastWrite) >= quiet {
		return nil
	}
	unsent := bytes.Clone(w.buf[w.sent:])
	w.buf = w.buf[:w.sent]
	return unsent
}
