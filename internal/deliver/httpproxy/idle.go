package httpproxy

import (
	"io"
	"time"

	"keygrant/internal/redact"
)

// An idleReader reads a stream for a mask that has no timer. If the stream stops in a word,
// which the mask holds back, the host may be waiting for the client to answer just that.
type idleReader struct {
	src  io.Reader
	mask *redact.Writer
	// idle is called, within Read, when what is held back has waited long enough. After an error, Read must not be called again.
	idle func() error

	// buffer is its own, as a read into it may outlast an error.
	buffer []byte
}

func (r *idleReader) Read(p []byte) (int, error) {
	if !r.mask.Holds() {
		return r.src.Read(p)
	}
	if len(r.buffer) < len(p) {
		r.buffer = make([]byte, len(p))
	}
	var n int
	read := make(chan error, 1)
	go func() {
		var err error
		n, err = r.src.Read(r.buffer[:len(p)])
		read <- err
	}()
	for waited := time.After(redact.WordWait); ; {
		select {
		case err := <-read:
			return copy(p, r.buffer[:n]), err
		case <-waited:
			if err := r.idle(); err != nil {
				return 0, err
			}
		}
	}
}
