package mcpserver

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// An outputBuffer keeps the start and the end of a stream that is already masked.
type outputBuffer struct {
	mu   sync.Mutex
	kept excerpt
}

// An excerpt holds at least the first and the last maxOutput bytes of a stream of size bytes.
type excerpt struct {
	head, tail []byte
	size       int64
}

func (e *outputBuffer) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := &e.kept
	kept.size += int64(len(p))
	kept.head = append(kept.head, p[:min(len(p), maxOutput-len(kept.head))]...)
	kept.tail = append(kept.tail, p[max(0, len(p)-maxOutput):]...)
	if len(kept.tail) > 2*maxOutput {
		kept.tail = slices.Delete(kept.tail, 0, len(kept.tail)-maxOutput)
	}
	return len(p), nil
}

// take returns a copy of what has been written. With reset, it also empties the buffer.
func (e *outputBuffer) take(reset bool) excerpt {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := excerpt{slices.Clone(e.kept.head), slices.Clone(e.kept.tail), e.kept.size}
	if reset {
		e.kept = excerpt{}
	}
	return taken
}

// truncate returns the text, cut in the middle to about room bytes. room must not exceed maxOutput.
func (e excerpt) truncate(room int) string {
	if e.size <= int64(room) {
		return strings.ToValidUTF8(string(e.head), "\uFFFD")
	}
	// The end gets more room, because that is where a failure is usually explained.
	end, start := room*2/5, len(e.tail)-room*3/5
	for n := 0; n < utf8.UTFMax && !utf8.RuneStart(e.head[end]); n++ {
		end--
	}
	for n := 0; n < utf8.UTFMax && !utf8.RuneStart(e.tail[start]); n++ {
		start++
	}
	head, tail := e.head[:end], e.tail[start:]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, e.size-int64(len(head)+len(tail)), tail), "\uFFFD")
}
