//go:build unix

package run

import (
	"bytes"
	"os"

	"keygrant/internal/run/confine"
)

// hintWindow is how much of the end of each write is read for signs, so that bulk output is not slowed.
const hintWindow = 1024

// hints passes on a confined command's masked error output, and tells the person what confinement seems to have refused it.
type hints struct {
	*os.File
	tail []byte
}

// Write tells of a sure sign at once, as the command may go on running or succeed.
func (h *hints) Write(p []byte) (int, error) {
	const tailSize = 8 * hintWindow
	fresh := p[max(0, len(p)-hintWindow):]
	if len(h.tail) > 2*tailSize {
		h.tail = append(h.tail[:0], h.tail[len(h.tail)-tailSize:]...)
	}
	h.tail = append(h.tail, fresh...)
	// The hint follows whole lines, and comes before a question that is waiting for its answer.
	lines := bytes.LastIndexByte(p, '\n') + 1
	if lines == 0 {
		return h.File.Write(p)
	}
	const longestLine = 256 // a line may have begun in an earlier write
	needs := confine.ExplainSurely(string(h.tail[max(0, len(h.tail)-len(fresh)-longestLine):]))
	if needs == "" {
		return h.File.Write(p)
	}
	if n, err := h.File.Write(p[:lines]); err != nil {
		return n, err
	}
	confine.Tell(needs)
	n, err := h.File.Write(p[lines:])
	return lines + n, err
}

// explain tells of any sign in the last output of a command that failed by itself.
func (h *hints) explain(exit Exit) {
	if h == nil || exit.Status == 0 {
		return
	}
	if !exit.signalled && !exit.Damaged {
		confine.Tell(confine.Namespaces.Explain(string(h.tail)))
	}
}
