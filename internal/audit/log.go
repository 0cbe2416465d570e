package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"keygrant/internal/redact"
	"keygrant/internal/sys/disk"
)

const (
	currentFile = "audit.jsonl"
	headFile    = "audit.head"
	lockFile    = "audit.lock"

	// maxFile is the size at which the log is rotated.
	maxFile = 16 << 20
	// maxRecord is the longest line, for both writers and readers.
	maxRecord = 256 << 10
)

// A Log is the audit log of one home.
type Log struct {
	home    string
	maxFile int64
	// stored recognises the home's values, so that they are kept out of every record.
	stored *redact.Fingerprints

	mu sync.Mutex // so that this process's goroutines need not poll the file lock
}

// Open returns the log in home. It touches no file.
func Open(home string) *Log {
	return &Log{home: home, maxFile: maxFile, stored: redact.HomeFingerprints(home)}
}

func (l *Log) path(name string) string { return filepath.Join(l.home, name) }

func (l *Log) lock() (unlock func(), err error) {
	return disk.Lock(context.Background(), l.path(lockFile), 10*time.Second)
}

// Append adds records to the log, and returns once they are on the disk.
func (l *Log) Append(records ...Record) error { return l.append(records, true) }

// Note is Append without the sync, for events that release nothing.
// The records survive a crash of this process, but survive a power cut only after the next Append.
func (l *Log) Note(records ...Record) error { return l.append(records, false) }

func (l *Log) append(records []Record, durable bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("writing the audit log: %w", err)
		}
	}()
	l.mu.Lock()
	defer l.mu.Unlock()
	unlock, err := l.lock()
	if err != nil {
		return err
	}
	defer unlock()
	w, err := l.openWriter()
	if err != nil {
		return err
	}
	err = w.write(records, durable)
	full := w.end.Size >= l.maxFile
	if err == nil && full && !durable {
		err = w.records.Sync() // no later Append will sync this file
	}
	err = errors.Join(err, w.close())
	if err == nil && full {
		// Windows cannot rename a file that a reader has open. A later append then tries again.
		_ = os.Rename(l.path(currentFile), l.path(fmt.Sprintf("audit-%012d.jsonl", w.end.Seq)))
	}
	return err
}
