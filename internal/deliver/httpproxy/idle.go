package httpproxy

import (
	"io"
	"time"

	"keygrant/internal/redact"
)

// pause is how long a body must stop for what has come of it to be passed on.
const pause = 50 * time.Millisecond

// An idleReader reads a body for a mask that has no timer. If the body stops in text
// which the mask holds back, the client may be waiting for just that.
type idleReader struct {
	*reply
	src     io.Reader
	checker *redact.Writer
	// send is called, within Read, once the mask has let text go. After an error, Read must not be called again.
	send func() error

	// buffer is its own, as a read into it may outlast an error.
	buffer []byte
}

// idling returns src as an idleReader. Each pause is passed on to dst as an empty write.
func (r *reply) idling(dst io.Writer, src io.Reader, checker *redact.Writer, send func() error) io.Reader {
	checker.Unit = r.holds
	return &idleReader{reply: r, src: src, checker: checker, send: func() error {
		if err := send(); err != nil {
			return err
		}
		r.paused = true
		_, err := dst.Write(nil)
		return err
	}}
}

func (r *idleReader) Read(p []byte) (int, error) {
	if r.live && !r.checker.Holds() {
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
	paused := time.After(pause)
	var stalled <-chan time.Time
	for {
		select {
		case err := <-read:
			return copy(p, r.buffer[:n]), err
		case <-paused:
			_ = r.checker.Flush() // send finds out if it fails
			if r.holds == redact.LongWord {
				stalled = time.After(redact.WordWait - pause)
			}
		case <-stalled:
			_ = r.checker.FlushWord()
		}
		if err := r.send(); err != nil {
			return 0, err
		}
	}
}
