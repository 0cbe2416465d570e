//go:build unix

package run

import (
	"bytes"
	"os"

	"keygrant/internal/run/confine"
)

const (
	// bulk is the size of a write that is not read for signs at once, so that fast output is not slowed.
	bulk = 4000
	// longestLine is how far back a sign may have begun.
	longestLine = 256
)

// hints passes on a confined command's masked error output, and tells the person what confinement seems to have refused it.
type hints struct {
	*os.File
	tail []byte
}

// Write tells of a sure sign at once, as the command may go on running.
func (h *hints) Write(p []byte) (int, error) {
	if len(h.tail) > 4*bulk {
		h.tail = append(h.tail[:0], h.tail[len(h.tail)-bulk:]...)
	}
	unread := max(0, len(h.tail)-longestLine)
	h.tail = append(h.tail, p[max(0, len(p)-bulk):]...)
	lines := bytes.LastIndexByte(p, '\n') + 1
	if len(p) >= bulk || lines == 0 {
		return h.File.Write(p)
	}
	// The hint follows whole lines, and comes before a question that is waiting for its answer.
	n, err := h.File.Write(p[:lines])
	confine.PrintHint(confine.ExplainDefinite(string(h.tail[unread:])))
	if err != nil || lines == len(p) {
		return n, err
	}
	n, err = h.File.Write(p[lines:])
	return lines + n, err
}

// explain tells of a sign in the last output of a command that ended by itself.
func (h *hints) explain(exit Exit) {
	switch {
	case h == nil, exit.signalled, exit.Damaged:
	case exit.Status == 0:
		confine.PrintHint(confine.ExplainDefinite(string(h.tail)))
	default:
		confine.PrintHint(confine.Namespaces.Explain(string(h.tail)))
	}
}
