package httpproxy

import (
	"cmp"
	"io"
	"iter"
	"sync"
)

const (
	bufferSize = 64 << 10
	// smallBody is as much as one TLS record holds, so it arrives at once.
	smallBody = 16 << 10
	// largeBody is where a reply becomes a download, whose reads are too many to watch each for a pause.
	largeBody = 8 << 20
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

func newPulledBody(write func(io.Writer) error) *pulledBody {
	b := &pulledBody{}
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
func (b *pulledBody) begin() { b.piece, _ = b.next() }

func (b *pulledBody) Read(p []byte) (int, error) {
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

func (b *pulledBody) Close() error {
	b.stop()
	return b.closed()
}
