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
	// send is called, within Read, once the mask has let the word go. After an error, Read must not be called again.
	send func() error

	// buffer is its own, as a read into it may outlast an error.
	buffer []byte
}

// idling returns src, as an idleReader if the reply is live.
func (r *reply) idling(src io.Reader, mask *redact.Writer, send func() error) io.Reader {
	if !r.live {
		return src
	}
	return &idleReader{src: src, mask: mask, send: send}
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
			_ = r.mask.FlushWord() // send finds out if it fails
			if err := r.send(); err != nil {
				return 0, err
			}
		}
	}
}
