// Package jsonrpc reads and writes JSON-RPC messages, one to a line.
// It parses without re-encoding, so a proxy can pass a message on byte for byte.
package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
)

// A Reader reads lines of bounded length.
type Reader struct {
	from  *bufio.Reader
	limit int
}

// NewReader returns a Reader for lines of at most limit bytes.
func NewReader(from io.Reader, limit int) *Reader {
	return &Reader{from: bufio.NewReaderSize(from, 64<<10), limit: limit}
}

// A TooLongError reports a line that was skipped because it was over the limit.
type TooLongError struct {
	// ID is the message's ID if it was found at either end of the line, and null otherwise.
	ID    []byte
	limit int
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the message is over the limit of %d MiB", e.limit>>20)
}

// Next returns the next line that is not blank, without its line break. The caller may keep it.
func (r *Reader) Next() ([]byte, error) {
	for {
		var pieces [][]byte
		size := 0
		piece, err := r.from.ReadSlice('\n')
		for ; errors.Is(err, bufio.ErrBufferFull); piece, err = r.from.ReadSlice('\n') {
			size += len(piece)
			if size > r.limit && len(pieces) > 1 {
				pieces = pieces[:1] // only the two ends are needed now
			}
			pieces = append(pieces, bytes.Clone(piece))
		}
		if size+len(piece) > r.limit {
			return nil, &TooLongError{ID: idAtEnds(pieces[0], append(pieces[len(pieces)-1], piece...)), limit: r.limit}
		}
		if line := bytes.TrimSpace(bytes.Join(append(pieces, piece), nil)); len(line) > 0 {
			return line, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func idAtEnds(start, end []byte) []byte {
	if id := ObjectOf(start).Get("id"); id != nil {
		return id
	}
	if last := regexp.MustCompile(`[^\\]"id"\s*:\s*(\d+|"[\w.:-]*")\s*}\s*$`).FindSubmatch(end); last != nil {
		return last[1]
	}
	return []byte("null")
}

// A Writer lets many goroutines write lines without mixing them.
type Writer struct {
	mu sync.Mutex
	To io.Writer
	// OnError, if set, is called when a write fails, as when the other end has stopped reading.
	OnError func()
}

// Write writes p in one piece.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.To.Write(p)
	if err != nil && w.OnError != nil {
		w.OnError()
	}
	return n, err
}

// Send writes a message as one line.
func (w *Writer) Send(message []byte) { _, _ = w.Write(append(message, '\n')) }

// Notify sends a notification.
func (w *Writer) Notify(method string, params map[string]any) {
	w.Send(Encode(map[string]any{"method": method, "params": params}))
}
