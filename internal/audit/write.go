package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"keygrant/internal/redact"
)

// headSize is fixed so that the head is replaced by one small write.
const headSize = 160

// A head says where the chain ends.
type head struct {
	Version int    `json:"v"`
	Seq     int64  `json:"seq"`
	Hash    string `json:"hash"`
	Size    int64  `json:"size"` // of the current file
}

func (h head) line() []byte {
	text := fmt.Sprintf(`{"v":%d,"seq":%d,"hash":"%s","size":%d}`, formatVersion, h.Seq, h.Hash, h.Size)
	return fmt.Appendf(nil, "%-*s\n", headSize-1, text)
}

func readHead(f *os.File) (h head, err error) {
	data := make([]byte, headSize)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return h, err
	}
	if n > 0 && (json.Unmarshal(data[:n], &h) != nil || h.Version != formatVersion) {
		return h, fmt.Errorf("%s is damaged or from a newer keygrant: upgrade, or remove it to continue from the log's last record",
			f.Name())
	}
	return h, nil
}

// A writer is the end of the log, open for writing. It is used only under the lock.
type writer struct {
	records, head *os.File
	end           head
	stored        *redact.Fingerprints
}

func (l *Log) openWriter() (w *writer, err error) {
	// Without O_NONBLOCK, Go spends four system calls on setting and clearing it.
	const flags = os.O_RDWR | os.O_CREATE | syscall.O_NONBLOCK
	w = &writer{stored: l.stored}
	if w.head, err = os.OpenFile(l.path(headFile), flags, 0o600); err != nil {
		return nil, err
	}
	w.records, err = os.OpenFile(l.path(currentFile), flags, 0o600)
	if err == nil {
		err = w.findEnd()
	}
	if err == nil && w.end.Seq == 0 {
		err = l.findOlderEnd(&w.end)
	}
	if err != nil {
		_ = w.close()
		return nil, err
	}
	return w, nil
}

func (w *writer) close() error { return errors.Join(w.records.Close(), w.head.Close()) }

// findEnd sets w.end to where the next record goes, and removes a partial last line.
//
// The file is ahead of the head if a writer was killed. If it is behind, records were removed.
// The chain then continues from the head, so that the gap can still be detected.
func (w *writer) findEnd() error {
	info, err := w.records.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", w.records.Name())
	}
	if w.end, err = readHead(w.head); err != nil {
		return err
	}
	size := info.Size()
	if size == w.end.Size {
		return nil
	}
	if w.end.Size, err = w.end.moveToLastRecord(w.records, size); err != nil {
		return err
	}
	return w.records.Truncate(w.end.Size)
}

// findOlderEnd continues the chain from the last rotated file, for a log that has lost its head.
func (l *Log) findOlderEnd(end *head) error {
	older, err := l.olderFiles()
	if len(older) == 0 {
		return err
	}
	f, err := os.Open(older[len(older)-1])
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = end.moveToLastRecord(f, size)
	}
	return err
}

// moveToLastRecord advances h to the file's last record, if that is later. It returns the end of the last complete line.
func (h *head) moveToLastRecord(f *os.File, size int64) (int64, error) {
	lines := make([]byte, min(size, 2*maxRecord))
	if _, err := f.ReadAt(lines, size-int64(len(lines))); err != nil {
		return 0, err
	}
	whole := bytes.LastIndexByte(lines, '\n') + 1
	last := lines[:max(0, whole-1)]
	if r, err := parse(last[bytes.LastIndexByte(last, '\n')+1:]); err == nil && r.Seq > h.Seq {
		h.Seq, h.Hash = r.Seq, r.Hash
	}
	return size - int64(len(lines)-whole), nil
}

func (w *writer) write(records []Record, durable bool) (err error) {
	if len(records) == 0 {
		return nil
	}
	end := w.end
	var lines []byte
	for _, r := range records {
		r = r.scrubbed(w.stored)
		r.Version, r.Seq, r.Time, r.Prev = formatVersion, end.Seq+1, time.Now().UTC().Truncate(time.Millisecond), end.Hash
		line, err := r.encode()
		if err != nil {
			return err
		}
		if len(line) > maxRecord {
			return fmt.Errorf("a record of %d bytes is over the limit of %d", len(line), maxRecord)
		}
		lines, end.Seq, end.Hash = append(lines, line...), r.Seq, r.Hash
	}
	_, err = w.records.WriteAt(lines, end.Size)
	if err == nil && durable {
		err = w.records.Sync()
	}
	if err != nil {
		_ = w.records.Truncate(end.Size) // if this fails too, the next append removes the partial line
		return err
	}
	end.Size += int64(len(lines))
	w.end = end
	_, err = w.head.WriteAt(end.line(), 0)
	return err
}
