package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// A lineFilter says whether an intact record is to be decoded.
type lineFilter func(seq int64, line []byte) bool

func everyLine(int64, []byte) bool { return true }

// records verifies every record from the start of a file on. It yields those that are wanted or broken, and the last one.
// A broken record comes with an error, and reading continues. If the log ends too soon or cannot be read,
// the last item is an error with an empty record.
func (l *Log) records(from Position, isWanted lineFilter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		s, err := l.takeSnapshot()
		if err != nil {
			yield(Record{}, fmt.Errorf("reading the audit log: %w", err))
			return
		}
		prev := Record{Seq: from.Seq, Hash: from.Hash}
		file, lineNumber := from.File, 0
		broken := func(why string) error {
			return fmt.Errorf("the audit log is broken at record %d (%s, line %d): %s",
				prev.Seq+1, filepath.Base(s.files[file]), lineNumber, why)
		}
		for line, err := range l.linesAfter(from) {
			if line.isAfter(s.end) {
				break
			}
			if line.file > file {
				file, lineNumber = line.file, 0
			}
			lineNumber++
			text, isWhole := bytes.CutSuffix(line.text, []byte("\n"))
			if !isWhole {
				yield(Record{}, broken(cmp.Or(err, bufio.ErrTooLong).Error()))
				return
			}
			if next, ok := verifyNext(prev, text); ok && next.Seq < s.head.Seq && !isWanted(next.Seq, text) {
				prev = next
				continue
			}
			r, err := parse(text)
			switch {
			case err != nil:
				err = broken(err.Error())
			case r.Seq != prev.Seq+1:
				err = broken(fmt.Sprintf("record %d is in its place", r.Seq))
			case r.Prev != prev.Hash:
				err = broken("it does not follow from the record before it")
			case r.Seq == s.head.Seq && r.Hash != s.head.Hash:
				err = broken("it is not the record that was written last")
			}
			if !yield(r, err) {
				return
			}
			prev = r
		}
		if prev.Seq < s.head.Seq {
			lineNumber++
			yield(Record{}, broken(fmt.Sprintf("the log ends here, but %d records were written", s.head.Seq)))
		}
	}
}

// Verify checks the whole hash chain. It returns the last record, or an error for the first broken one.
func (l *Log) Verify() (last Record, err error) { return l.verify(Position{}) }

func (l *Log) verify(from Position) (last Record, err error) {
	for r, err := range l.records(from, func(int64, []byte) bool { return false }) {
		if err != nil {
			return last, err
		}
		last = r
	}
	return last, nil
}

// VerifyRecent is Verify for the newest files, which hold at least n records. It also returns how many it checked.
func (l *Log) VerifyRecent(n int64) (last Record, checked int64, err error) {
	from := l.startOfRecent(n)
	last, err = l.verify(from)
	return last, last.Seq - from.Seq, err
}

// startOfRecent returns the start of the newest file that has at least n records in and after it.
func (l *Log) startOfRecent(n int64) Position {
	older, _ := l.olderFiles() // reading from the start meets the same error
	end := l.currentHead()
	for file := len(older); file > 0; file-- {
		for line := range l.linesAfter(Position{File: file}) {
			if first, err := parse(line.text); err == nil && end.Seq-first.Seq >= n {
				return Position{Seq: first.Seq - 1, Hash: first.Prev, File: file, isPartial: true}
			}
			break
		}
	}
	return Position{}
}

// Dirs returns each directory that the log names. It ignores damage to the log.
func (l *Log) Dirs() (dirs []string) {
	seen := map[string]bool{}
	isNew := func(_ int64, line []byte) bool {
		dir := string(rawField(line, "dir"))
		wasSeen := seen[dir]
		seen[dir] = true
		return !wasSeen
	}
	for r := range l.records(Position{}, isNew) {
		dirs = append(dirs, r.Dir)
	}
	return dirs
}

// A snapshot says where the log ended at one moment.
type snapshot struct {
	// files holds the rotated files, and then the current one.
	files []string
	end   Position
	head  head
}

// olderFiles returns the rotated files, oldest first.
func (l *Log) olderFiles() (paths []string, err error) {
	entries, err := os.ReadDir(l.home)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "audit-") && strings.HasSuffix(name, ".jsonl") {
			paths = append(paths, l.path(name))
		}
	}
	return paths, err
}

// takeSnapshot finds the end of the log. It holds the lock only for that, so a slow reader delays no request.
func (l *Log) takeSnapshot() (s snapshot, err error) {
	if _, err := os.Stat(l.home); errors.Is(err, fs.ErrNotExist) {
		return snapshot{files: []string{currentFile}}, nil
	}
	// A log that cannot be locked, such as a read-only copy, has no writer.
	if unlock, lockErr := l.lock(); lockErr == nil {
		defer unlock()
	}
	older, err := l.olderFiles()
	if err != nil {
		return s, err
	}
	s.files, s.end.File = append(older, l.path(currentFile)), len(older)
	f, err := os.Open(l.path(headFile))
	if err == nil {
		defer f.Close()
		s.head, err = readHead(f)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	if f, err = os.Open(l.path(currentFile)); err == nil {
		defer f.Close()
		s.end.Offset, err = f.Seek(0, io.SeekEnd)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	return s, err
}
