package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keygrant/internal/redact"
)

const (
	// lingerTime is how long to keep reading from background processes after the command has ended.
	lingerTime = 200 * time.Millisecond
	// maxBuffered is the most that the system buffers for a pipe or a terminal.
	maxBuffered = 1 << 20
	// flushTimeout is how long a reader has to take the remaining output, once keygrant is told to stop.
	flushTimeout = time.Second
)

// outputs copies a command's output streams through the mask.
type outputs struct {
	mask *redact.Set
	// handoff is nil unless background processes may outlive the command.
	handoff   Handoff
	streams   []*stream
	childEnds []*os.File // the command's ends, to close once it has them
	copying   sync.WaitGroup
}

// A Handoff takes over a stream that a background process still has open when the command has ended. unsent was
// already read from it. It is not masked, and has not been written to dst.
type Handoff func(unsent []byte, stream *os.File, dst io.Writer)

type stream struct {
	from   *os.File
	to     io.Writer
	masked *redact.Writer
	// last is set when only the output that is already buffered should still be read.
	last atomic.Bool
	// These are set once copying has ended. stillOpen means that a process still had the other end open.
	stillOpen bool
	err       error
}

// pipe returns a file for the command to write to. Its content is masked and written to dst.
func (o *outputs) pipe(dst io.Writer) (*os.File, error) {
	parentEnd, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.add(parentEnd, childEnd, dst)
	return childEnd, nil
}

func (o *outputs) add(parentEnd, childEnd *os.File, dst io.Writer) {
	s := &stream{from: parentEnd, to: dst, masked: o.mask.Writer(dst)}
	o.streams = append(o.streams, s)
	o.childEnds = append(o.childEnds, childEnd)
	o.copying.Go(func() {
		// Closing the stream gives SIGPIPE to a command whose reader has gone.
		defer parentEnd.Close()
		s.stillOpen = s.copy()
		if s.stillOpen && o.handoff != nil {
			o.handOff(s)
		}
	})
}

// handOff passes a stream to o.handoff, with the bytes that the mask has held back.
func (o *outputs) handOff(s *stream) {
	const quiet = lingerTime / 2
	// Held-back bytes are either the command's last word, which must be written now, or the start of a value that a
	// background job is printing. Wait to see which.
	if wait := s.masked.HoldsFor(); wait > 0 && wait <= redact.WordWait-quiet {
		time.Sleep(wait)
		s.stillOpen = s.copy()
	}
	if s.stillOpen {
		o.handoff(s.masked.TakeUnsent(redact.WordWait), s.from, s.to)
	}
}

// errDrained means that nothing is left to read, though a process could write more.
var errDrained = errors.New("drained")

// copy masks and forwards the stream. It reports whether it stopped while the other end was still open.
func (s *stream) copy() (stillOpen bool) {
	buf := make([]byte, 128<<10)
	for left := maxBuffered; left > 0; {
		last := s.last.Load()
		n, err := s.read(buf)
		if last {
			left -= n
		}
		if n > 0 {
			_, err = s.masked.Write(buf[:n])
		}
		if err != nil {
			return errors.Is(err, errDrained)
		}
	}
	return true
}

// closeChildEnds closes keygrant's copies of the command's ends.
func (o *outputs) closeChildEnds() {
	for _, f := range o.childEnds {
		_ = f.Close()
	}
	o.childEnds = nil
}

// finish writes all the remaining output, however slow the reader is, and reports whether it did. It gives up only
// after stop is closed. cutOff says that the output may end in the middle of a value.
func (o *outputs) finish(cutOff bool, stop <-chan struct{}) (delivered bool) {
	o.closeChildEnds()
	done := background(func() { o.deliver(cutOff) })
	select {
	case <-done:
		return true
	case <-stop:
		return closesWithin(done, flushTimeout)
	}
}

// deliver waits for the copying to end, and flushes the masks. It does not wait for background processes.
func (o *outputs) deliver(cutOff bool) {
	for done := background(o.copying.Wait); !closesWithin(done, lingerTime); {
		for _, s := range o.streams {
			s.last.Store(true)
			s.interrupt()
		}
	}
	for _, s := range o.streams {
		if cutOff || s.stillOpen {
			s.err = s.masked.Abort()
		} else {
			s.err = s.masked.Close()
		}
	}
}

// finishAttached flushes an attached command's output, and adds to exit any error or note about that output.
func (o *outputs) finishAttached(exit Exit, stop *stopWatcher) Exit {
	defer stop.close()
	if !o.finish(exit.signalled || exit.Revoked, stop.afterExit()) {
		exit.Damaged = true // no note is added, as the same reader could block that too
		return exit
	}
	for _, s := range o.streams {
		exit.OutputErr = cmp.Or(exit.OutputErr, s.outputErr())
		if note, damaged := s.describeChanges(); note != "" && !slices.Contains(exit.Notes, note) {
			exit.Notes = append(exit.Notes, note)
			exit.Damaged = exit.Damaged || damaged
		}
	}
	if o.isStillOpen() {
		exit.Notes = append(exit.Notes, "the command left a process running, whose further output is discarded: redirect it to keep it")
	}
	return exit
}

// isStillOpen reports whether a background process still had one of the streams open when copying ended.
func (o *outputs) isStillOpen() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool { return s.stillOpen })
}

func (s *stream) outputErr() error {
	if to, isFile := s.to.(file); isFile && to.Name() == os.Stdout.Name() && !isBrokenPipe(s.err) {
		return s.err
	}
	return nil
}

// describeChanges returns a note if the output differs from what the command wrote, and whether that made it
// unusable. Masking at a terminal gets no note, since the person sees the markers.
func (s *stream) describeChanges() (note string, damaged bool) {
	to, isFile := s.to.(file)
	if !isFile {
		return "", false
	}
	if s.outputErr() != nil {
		return fmt.Sprintf("the output is incomplete: %v", s.err), true
	}
	report := s.masked.Report()
	info, err := to.Stat()
	if report.Count == 0 || err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		return "", false
	}
	names := strings.Join(report.Names, ", ")
	switch {
	case report.Binary:
		return "the output is binary, and masking " + names + " in it has damaged it: " +
			"discard it, and run the command with --no-redact", true
	case SameFile(to, os.Stderr):
		return "", false // it is a log, which already shows the markers
	}
	return "masked " + names + " in the redirected output: --no-redact leaves it as the command wrote it", false
}

// A file is one of keygrant's own streams, or a writer that wraps one.
type file interface {
	Name() string
	Stat() (fs.FileInfo, error)
}

// SameFile reports whether two streams write to the same file, pipe or terminal.
func SameFile(a, b file) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
