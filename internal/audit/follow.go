package audit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"time"

	"keygrant/internal/sys/proc"
)

// PollTime is how often a follower looks for new records.
const PollTime = 200 * time.Millisecond

// A Position is a place in the log, between two lines. The zero Position is its start.
type Position struct {
	// Seq and Hash are those of the last record before it.
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
	// File is the index of its file. A file keeps its index when it is rotated.
	File   int   `json:"file"`
	Offset int64 `json:"offset"`
	// Digest covers every byte before it.
	Digest string `json:"digest"`
	// isPartial is set if reading began after the start, so that Digest covers less.
	isPartial bool
}

// An Entry is a line of the log, and the position after it.
type Entry struct {
	Record Record
	// Broken is set if the line breaks the hash chain. Record may then be empty.
	Broken error
	Next   Position
}

// ErrRewritten means that a record that was read earlier is no longer there.
var ErrRewritten = errors.New("the audit log has been rewritten, cut short or replaced")

// maxBatch is the most entries that After returns.
const maxBatch = 200

// After returns a batch of the entries that follow from. It takes no lock, so it never delays a request.
func (l *Log) After(from Position) (entries []Entry, err error) {
	written := l.currentHead() // read first, because a writer updates the head after the records
	at := from
	for line, err := range l.linesAfter(from) {
		if err != nil {
			return nil, err
		}
		r, broken := parse(line.text)
		if broken == nil && (r.Seq != at.Seq+1 || r.Prev != at.Hash) {
			broken = fmt.Errorf("record %d does not follow from record %d", r.Seq, at.Seq)
		}
		at.File, at.Offset, at.Digest = line.file, line.end, extendDigest(at.Digest, line.text)
		if r.Hash != "" {
			at.Seq, at.Hash = r.Seq, r.Hash
		}
		entries = append(entries, Entry{Record: r.scrubbed(), Broken: broken, Next: at})
		if len(entries) == maxBatch || at.File != from.File || at.Offset-from.Offset > maxRecord {
			break
		}
	}
	if entries == nil && written.Seq > at.Seq {
		broken := fmt.Errorf("the log ends at record %d, but %d were written", at.Seq, written.Seq)
		at.Seq, at.Hash = written.Seq, written.Hash
		entries = []Entry{{Broken: broken, Next: at}}
	}
	if len(entries) > 0 && entries[0].Broken != nil && !from.isPartial {
		err = l.VerifyUnchanged(from)
	}
	return entries, err
}

// VerifyUnchanged reads the whole log before a position, and returns ErrRewritten if any byte has changed.
func (l *Log) VerifyUnchanged(at Position) error {
	digest := ""
	for line, err := range l.linesAfter(Position{}) {
		if err != nil {
			return err
		}
		if line.isAfter(at) {
			break
		}
		digest = extendDigest(digest, line.text)
	}
	if digest != at.Digest {
		return rewrittenBefore(at)
	}
	return nil
}

func rewrittenBefore(at Position) error {
	return fmt.Errorf("%w: it has changed at or before record %d", ErrRewritten, at.Seq)
}

func extendDigest(soFar string, line []byte) string { return digest(append([]byte(soFar), line...)) }

// currentHead reads the head without the lock. It returns the zero head if that fails.
func (l *Log) currentHead() head {
	f, err := os.Open(l.path(headFile))
	if err != nil {
		return head{}
	}
	defer f.Close()
	first, err := readHead(f)
	if again, _ := readHead(f); err != nil || again != first { // a write may be in progress
		return head{}
	}
	return first
}

// A line is a raw line of the log. Its text is valid until the next read. A line over maxRecord comes in pieces.
type line struct {
	text []byte
	file int
	end  int64
}

func (l line) isAfter(at Position) bool {
	return l.file > at.File || l.file == at.File && l.end > at.Offset
}

func (l *Log) linesAfter(at Position) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		for more := true; more; at.File, at.Offset = at.File+1, 0 {
			f, isOlder, err := l.openFile(at)
			if err != nil {
				yield(line{file: at.File}, err)
			}
			if f == nil {
				return
			}
			more = readLines(f, at, yield) && isOlder
			_ = f.Close()
		}
	}
}

func readLines(f *os.File, at Position, yield func(line, error) bool) bool {
	lines := bufio.NewReaderSize(io.NewSectionReader(f, at.Offset, math.MaxInt64-at.Offset), maxRecord)
	for {
		text, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return true // the rest is still being written, or is a partial write
		} else if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		}
		at.Offset += int64(len(text))
		if !yield(line{text, at.File, at.Offset}, err) || err != nil {
			return false
		}
	}
}

// openFile opens the file that a position is in. It returns nil if that file does not exist yet.
func (l *Log) openFile(at Position) (f *os.File, isOlder bool, err error) {
	for {
		older, _ := l.olderFiles() // a home that does not exist has none
		if at.File > len(older) {
			return nil, false, rewrittenBefore(at)
		}
		f, err = os.Open(append(older, l.path(currentFile))[at.File])
		if now, _ := l.olderFiles(); len(now) != len(older) { // the log was rotated meanwhile
			_ = f.Close() // it may be nil
			continue
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false, fmt.Errorf("reading the audit log: %w", err)
		}
		if info, _ := f.Stat(); at.Offset > 0 && (info == nil || info.Size() < at.Offset) {
			_ = f.Close()
			return nil, false, rewrittenBefore(at)
		}
		return f, at.File < len(older), nil
	}
}

// follow yields the records after from, and then new ones until ctx ends. It calls caughtUp each time that it reaches the end.
func (l *Log) follow(ctx context.Context, from Position, caughtUp func()) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for at := from; ctx.Err() == nil; {
			entries, err := l.After(at)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, e := range entries {
				if !yield(e.Record, e.Broken) {
					return
				}
				at = e.Next
			}
			if len(entries) == 0 {
				caughtUp()
				proc.Sleep(ctx, PollTime)
			}
		}
	}
}
