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
	// linger is how long output may go on after the command, from what it left running.
	linger = 200 * time.Millisecond
	// maxBuffered is the most that the system can be holding for a pipe or terminal.
	maxBuffered = 1 << 20
	// lastChance is how long a reader has to take the rest, once keygrant is told to stop.
	lastChance = time.Second
)

// outputs carries a command's output through the mask.
type outputs struct {
	mask *redact.Set
	// later is set if what the command leaves running is to go on.
	later   Handoff
	streams []*stream
	theirs  []*os.File // the command's ends, to close once it has them
	copying sync.WaitGroup
}

// A Handoff takes over a stream that a background process still has when the command has ended.
// unsent has been read from it already, is not masked, and is yet to be written to dst.
type Handoff func(unsent []byte, stream *os.File, dst io.Writer)

type stream struct {
	from   *os.File
	to     io.Writer
	masked *redact.Writer
	// last is set once only what has already been written is wanted.
	last atomic.Bool
	// These are set once the stream has ended. held means that a process still had the other end.
	held bool
	err  error
}

// pipe returns a file for the command to write to, which leads to dst.
func (o *outputs) pipe(dst io.Writer) (*os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o.add(ours, theirs, dst)
	return theirs, nil
}

func (o *outputs) add(ours, theirs *os.File, dst io.Writer) {
	s := &stream{from: ours, to: dst, masked: o.mask.Writer(dst)}
	o.streams = append(o.streams, s)
	o.theirs = append(o.theirs, theirs)
	o.copying.Go(func() {
		// Closing the stream gives SIGPIPE to a command whose reader has gone.
		defer ours.Close()
		s.held = s.copy()
		if s.held && o.later != nil {
			o.passOn(s)
		}
	})
}

// passOn gives later a stream that may be in the middle of a value.
func (o *outputs) passOn(s *stream) {
	const quiet = linger / 2
	// An unfinished word is either the command's last, which is due now, or the start of a job's value.
	if wait := s.masked.HoldsFor(); wait > 0 && wait <= redact.WordWait-quiet {
		time.Sleep(wait)
		s.held = s.copy()
	}
	if s.held {
		o.later(s.masked.TakeUnsent(redact.WordWait), s.from, s.to)
	}
}

// errDrained means that nothing is left to read, though a process could write more.
var errDrained = errors.New("drained")

// copy reports whether it stopped before the other end was closed.
func (s *stream) copy() (held bool) {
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

// handOver closes keygrant's copies of the command's ends.
func (o *outputs) handOver() {
	for _, f := range o.theirs {
		_ = f.Close()
	}
	o.theirs = nil
}

// finish delivers all that the command wrote, however slow the reader, and reports
// whether it did. It gives up on the reader only once stop is closed.
func (o *outputs) finish(cutOff bool, stop <-chan struct{}) (delivered bool) {
	o.handOver()
	done := background(func() { o.deliver(cutOff) })
	select {
	case <-done:
		return true
	case <-stop:
		return closesWithin(done, lastChance)
	}
}

// deliver does not wait for a background process that still holds the other end.
func (o *outputs) deliver(cutOff bool) {
	for done := background(o.copying.Wait); !closesWithin(done, linger); {
		for _, s := range o.streams {
			s.last.Store(true)
			s.interrupt()
		}
	}
	for _, s := range o.streams {
		if cutOff || s.held {
			s.err = s.masked.Abort()
		} else {
			s.err = s.masked.Close()
		}
	}
}

// conclude finishes the output of an attached command, and adds to exit what became of it.
func (o *outputs) conclude(exit Exit, stop *stopSignals) Exit {
	defer stop.close()
	if !o.finish(exit.signalled || exit.Revoked, stop.afterExit()) {
		exit.Damaged = true // with no note, which the same reader could hold up
		return exit
	}
	for _, s := range o.streams {
		exit.OutputErr = cmp.Or(exit.OutputErr, s.outputErr())
		if note, damaged := s.account(); note != "" && !slices.Contains(exit.Notes, note) {
			exit.Notes = append(exit.Notes, note)
			exit.Damaged = exit.Damaged || damaged
		}
	}
	if o.isHeld() {
		exit.Notes = append(exit.Notes, "the command left a process running, whose further output is discarded: redirect it to keep it")
	}
	return exit
}

// isHeld reports whether a process still had one of the streams when they were finished.
func (o *outputs) isHeld() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool { return s.held })
}

func (s *stream) outputErr() error {
	if to, isFile := s.to.(file); isFile && to.Name() == os.Stdout.Name() && !readerLeft(s.err) {
		return s.err
	}
	return nil
}

// account says how a stream differs from what the command wrote, unless a person sees that anyway.
func (s *stream) account() (note string, damaged bool) {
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
		return "", false // it is a log, where the note would only follow the markers
	}
	return "masked " + names + " in the redirected output: --no-redact leaves it as the command wrote it", false
}

// A file is one of keygrant's own streams, or a writer that leads straight to one.
type file interface {
	Name() string
	Stat() (fs.FileInfo, error)
}

// SameFile reports whether two streams lead to one place.
func SameFile(a, b file) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
