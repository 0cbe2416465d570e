package httpproxy

import (
	"bytes"
	"cmp"
	"io"
	"iter"
	"sync"
)

const (
	bufferSize = 64 << 10
	// smallBody is as much as one TLS record holds, so it arrives at once.
	smallBody = 16 << 10
)

// A bufferPool saves each request the cost of its buffers.
type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (b *bufferPool) Get() []byte { return b.pool.Get().(*[bufferSize]byte)[:] }

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }

// A pulledBody reads what a function writes. It is an io.Pipe without the second
// goroutine: the function runs only while the reader waits for it.
type pulledBody struct {
	// ended hears how the function ended, unless it was stopped by Close.
	ended func(error)
	// closed is the last step of Close.
	closed func() error

	next  func() ([]byte, bool)
	stop  func()
	piece []byte
	err   error
}

// A writerFunc takes all of each piece, or fails.
type writerFunc func([]byte) error

func (f writerFunc) Write(piece []byte) (int, error) {
	if err := f(piece); err != nil {
		return 0, err
	}
	return len(piece), nil
}

// newPulledBody runs the function to its end at once if what it writes is small, as most replies are.
func newPulledBody(write func(io.Writer) error, small bool) *pulledBody {
	b := &pulledBody{}
	if small {
		var whole bytes.Buffer
		b.err = write(&whole)
		b.piece, b.next, b.stop = whole.Bytes(), func() ([]byte, bool) { return nil, false }, func() {}
		return b
	}
	b.next, b.stop = iter.Pull(func(yield func([]byte) bool) {
		b.err = write(writerFunc(func(piece []byte) error {
			if len(piece) > 0 && !yield(piece) {
				return io.ErrClosedPipe
			}
			return nil
		}))
	})
	return b
}

// begin waits for the first piece.
func (b *pulledBody) begin() {
	if len(b.piece) == 0 {
		b.piece, _ = b.next()
	}
}

func (b *pulledBody) Read(p []byte) (int, error) {
	if len(b.piece) == 0 {
		var more bool
		b.piece, more = b.next()
		if !more {
			b.ended(b.err)
			return 0, cmp.Or(b.err, io.EOF)
		}
	}
	n := copy(p, b.piece)
	b.piece = b.piece[n:]
	return n, nil
}

func (b *pulledBody) Close() error {
	b.stop()
	return b.closed()
}
