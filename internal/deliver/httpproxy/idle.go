package httpproxy

import (
	"io"
	"time"

	"keygrant/internal/redact"
)

// idleDelay is how long a body must be idle before the bytes received so far are flushed.
const idleDelay = 50 * time.Millisecond

// An idleReader flushes the mask when the body is idle. The mask has no timer of its own, and the client may be
// waiting for the text that it holds back.
type idleReader struct {
	*reply
	src     io.Reader
	checker *redact.Writer
	// send is called from Read after a flush. If it fails, Read must not be called again.
	send func() error

	// buffer is used instead of the caller's, because a read can still be running after Read has failed.
	buffer []byte
}

// flushWhenIdle wraps src in an idleReader. Each idle period also causes an empty write to dst.
func (r *reply) flushWhenIdle(dst io.Writer, src io.Reader, checker *redact.Writer, send func() error) io.Reader {
	checker.Unit = r.holdBack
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
	if r.isStream && !r.checker.Holds() {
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
	paused := time.After(idleDelay)
	var stalled <-chan time.Time
	for {
		select {
		case err := <-read:
			return copy(p, r.buffer[:n]), err
		case <-paused:
			_ = r.checker.Flush() // send finds out if it fails
			if r.holdBack == redact.LongWord {
				stalled = time.After(redact.WordWait - idleDelay)
			}
		case <-stalled:
			_ = r.checker.FlushWord()
		}
		if err := r.send(); err != nil {
			return 0, err
		}
	}
}
