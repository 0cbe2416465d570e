//go:build unix

package run

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// read waits for output until interrupt is called, and after that returns only
// what is already there.
func (s *stream) read(buf []byte) (int, error) {
	n, err := s.from.Read(buf)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	var readErr error
	raw, err := s.from.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), buf) })
	}
	switch {
	case errors.Is(readErr, syscall.EAGAIN):
		return 0, errDrained
	case err != nil || n <= 0:
		return 0, io.EOF
	}
	return n, nil
}

// isBrokenPipe reports whether a write failed because nothing reads the output any more.
func isBrokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

func (s *stream) interrupt() { _ = s.from.SetReadDeadline(time.Now()) }
