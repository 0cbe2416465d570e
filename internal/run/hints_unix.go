//go:build unix

package run

import (
	"bytes"
	"os"

	"keygrant/internal/run/confine"
)

const (
	// Writes of bulkSize bytes or more are not searched for symptoms at once, so that fast output is not slowed.
	bulkSize = 4000
	// maxLineLength is how much earlier output is searched too, as a symptom may be split between writes.
	maxLineLength = 256
)

// A hintWriter forwards a confined command's masked error output. If that output suggests that confinement blocked
// something, it prints a hint for the person.
type hintWriter struct {
	*os.File
	tail []byte
}

// Write prints the hint for a definite symptom at once, as the command may keep running.
func (h *hintWriter) Write(p []byte) (int, error) {
	if len(h.tail) > 4*bulkSize {
		h.tail = append(h.tail[:0], h.tail[len(h.tail)-bulkSize:]...)
	}
	unread := max(0, len(h.tail)-maxLineLength)
	h.tail = append(h.tail, p[max(0, len(p)-bulkSize):]...)
	lines := bytes.LastIndexByte(p, '\n') + 1
	if len(p) >= bulkSize || lines == 0 {
		return h.File.Write(p)
	}
	// Print the hint after the complete lines, and before an unfinished line, which may be a question.
	n, err := h.File.Write(p[:lines])
	confine.PrintHint(confine.ExplainDefinite(string(h.tail[unread:])))
	if err != nil || lines == len(p) {
		return n, err
	}
	n, err = h.File.Write(p[lines:])
	return lines + n, err
}

// explain prints a hint if the end of the output has a symptom, unless a signal ended the command.
func (h *hintWriter) explain(exit Exit) {
	switch {
	case h == nil, exit.signalled, exit.Damaged:
	case exit.Status == 0:
		confine.PrintHint(confine.ExplainDefinite(string(h.tail)))
	default:
		confine.PrintHint(confine.Namespaces.Explain(string(h.tail)))
	}
}
