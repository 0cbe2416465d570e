package httpproxy

import (
	"cmp"
	"io"
	"iter"
	"sync"
)

const (
	bufferSize = 64 << 10
	// smallBody is the size of one TLS record, so such a body arrives in one piece.
	smallBody = 16 << 10
	// largeBody is the size above which a body is not flushed when idle, because that costs time on every read.
	largeBody = 8 << 20
)

// A bufferPool reuses buffers between requests.
type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (b *bufferPool) Get() []byte { return b.pool.Get().(*[bufferSize]byte)[:] }

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }

// A pullReader reads what a function writes. It is like io.Pipe, but the function runs as a coroutine, only during Read.
type pullReader struct {
	// ended gets the function's result, unless Close stopped it.
	ended func(error)
	// closed is the last step of Close.
	closed func() error

	next  func() ([]byte, bool)
	stop  func()
	piece []byte
	err   error
}

// A writerFunc is an io.Writer that writes all of each piece, or fails.
type writerFunc func([]byte) error

func (f writerFunc) Write(piece []byte) (int, error) {
	if err := f(piece); err != nil {
		return 0, err
	}
	return len(piece), nil
}

func newPullReader(write func(io.Writer) error) *pullReader {
	b := &pullReader{}
	b.next, b.stop = iter.Pull(func(yield func([]byte) bool) {
		b.err = write(writerFunc(func(piece []byte) error {
			if !yield(piece) {
				return io.ErrClosedPipe
			}
			return nil
		}))
	})
	return b
}

// begin waits for the first piece, which may be empty.
func (b *pullReader) begin() { b.piece, _ = b.next() }

func (b *pullReader) Read(p []byte) (int, error) {
	for len(b.piece) == 0 {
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

func (b *pullReader) Close() error {
	b.stop()
	return b.closed()
}
