package redact

import (
	"bytes"
	"time"
)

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
