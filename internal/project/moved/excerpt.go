package moved

import "sync"

// excerptSize is how much is kept of each end of the output.
const excerptSize = 32 << 10

// An Excerpt keeps the beginning and the end of a command's output, to help explain a failure. It is not masked: never print it.
type Excerpt struct {
	mu         sync.Mutex
	head, tail []byte
}

// Add appends the next piece of output.
func (e *Excerpt) Add(piece []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.head = append(e.head, piece[:min(len(piece), excerptSize-len(e.head))]...)
	if len(e.tail) > 2*excerptSize {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-excerptSize:]...)
	}
	e.tail = append(e.tail, piece[max(0, len(piece)-excerptSize):]...)
}

// Ends returns what is kept. The two overlap if the output is short.
func (e *Excerpt) Ends() (head, tail string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return string(e.head), string(e.tail)
}
