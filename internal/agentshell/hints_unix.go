//go:build unix

package agentshell

import (
	"os"
	"sync"

	"keygrant/internal/run/confine"
)

// excerptSize is how much is kept of each end of the output.
const excerptSize = 32 << 10

// An excerpt keeps the beginning and the end of a command's output, to explain a failure by. Nothing of it is printed.
type excerpt struct {
	mu         sync.Mutex
	head, tail []byte
}

func (e *excerpt) add(piece []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.head = append(e.head, piece[:min(len(piece), excerptSize-len(e.head))]...)
	if len(e.tail) > 2*excerptSize {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-excerptSize:]...)
	}
	e.tail = append(e.tail, piece[max(0, len(piece)-excerptSize):]...)
}

// explain prints what a command that failed seems to have lacked.
func (e *excerpt) explain(level confine.Level) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var notes []string
	here, _ := os.Getwd()
	if hint := MovedHint(string(e.head)+"\n"+string(e.tail), here); hint != "" {
		notes = append(notes, hint)
	}
	if needs := level.Explain(string(e.tail)); needs != "" {
		notes = append(notes, "this shell is confined, and the command seems to need "+needs+". "+
			confine.Remedy(needs, `If so, use run_with_secrets with "unconfined": true, or ask the user.`))
	}
	if notes != nil && e.tail[len(e.tail)-1] != '\n' {
		_, _ = os.Stderr.WriteString("\n")
	}
	for _, text := range notes {
		note(text)
	}
}
