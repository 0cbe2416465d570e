package leftovers

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

// maxEdit is the size of the largest file that is edited, which is done in memory.
const maxEdit = 512 << 20

// removed replaces a value in a backup.
const removed = dotenv.Scheme + "REMOVED"

var (
	errOpen   = errors.New("a program has it open")
	errBinary = errors.New("it is a database or another binary file")
)

// An Edit is the removal of the stored values from one file.
type Edit struct {
	Hit
	// Err says why the file is left as it is.
	Err error
}

// StoredNames returns the secrets in the file that keygrant holds.
func (h Hit) StoredNames() (names []string) {
	for _, key := range h.Keys {
		if key.IsStored {
			names = append(names, key.Name)
		}
	}
	return names
}

// Plan returns an Edit for each transcript, history and backup that holds a stored value. It changes nothing.
func (s Search) Plan(ctx context.Context, report Report) (edits []*Edit) {
	root := projectOf(s.Machine)
	for _, hit := range report.Hits {
		if hit.Kind < Transcript || hit.StoredNames() == nil {
			continue
		}
		e := &Edit{Hit: hit}
		switch {
		case isUnder(hit.Path, root):
			e.Err = errors.New("it is in the project")
		case hit.Keys[0].Line == 0:
			e.Err = errBinary
		default:
			e.Err = e.withFile(ctx, func(*os.File, fs.FileInfo) error { return nil })
		}
		edits = append(edits, e)
	}
	return edits
}

// withFile opens the file and calls use, unless the file has links, is too large or is open in another program.
func (e *Edit) withFile(ctx context.Context, use func(*os.File, fs.FileInfo) error) error {
	info, err := os.Lstat(e.Path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular(), disk.Target(e.Path) != e.Path, disk.Links(e.Path) > 1:
		return errors.New("it is linked to another place")
	case info.Size() > maxEdit:
		return fmt.Errorf("it is over the limit of %d MiB", maxEdit>>20)
	}
	f, err := openExclusive(ctx, e.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f, info)
}

// Apply overwrites each stored value with as many bytes, or returns why it did not. The caller must have a person's approval.
//
// It writes in place, one value at a time. So nothing that is appended is lost, no free space is needed,
// and the offsets that an agent keeps into its transcript still hold.
func (e *Edit) Apply(ctx context.Context, prints *redact.Fingerprints) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var modified time.Time
	err := e.withFile(ctx, func(f *os.File, info fs.FileInfo) error {
		before, err := io.ReadAll(io.LimitReader(f, 2*maxEdit))
		if err != nil {
			return err
		}
		if isBinary(before) {
			return errBinary
		}
		matches := slices.DeleteFunc(find(prints, before, e.Kind), func(m redact.Match) bool { return !m.Stored })
		after := replaceMatches(before, matches, e.Kind)
		if breaksJSON(before, after) {
			return errors.New("it would no longer be valid JSON")
		}
		for _, m := range matches {
			if _, err := f.WriteAt(after[m.Start:m.End], int64(m.Start)); err != nil {
				return err
			}
		}
		modified = info.ModTime()
		return f.Sync()
	})
	if err == nil {
		_ = os.Chtimes(e.Path, time.Time{}, modified) // agents sort sessions by this time; a failure does not undo the edit
	}
	return err
}

func replaceMatches(text []byte, matches []redact.Match, kind Kind) []byte {
	edited := bytes.Clone(text)
	for _, m := range matches {
		value := text[m.Start:m.End]
		if strings.ContainsRune("{[", rune(value[0])) && json.Valid(value) {
			copy(edited[m.Start:], fmt.Sprintf("%-*s", len(value), `"REDACTED"`))
			continue
		}
		filler := fillerFor(text, m, kind)
		for i, c := range value {
			if c != '\n' && c != '\r' {
				edited[m.Start+i], filler = filler[0], filler[1:]
			}
		}
	}
	return edited
}

// fillerFor returns a text that is at least as long as a match, and that needs no escape in any string.
func fillerFor(text []byte, m redact.Match, kind Kind) string {
	length := m.End - m.Start
	markers := []string{"[" + m.Name + ":REDACTED]", "[REDACTED]"}
	switch {
	case mayBeBase64(text, m):
		markers = []string{"REDACTED"}
	case kind == Backup:
		// If the backup is restored over an env file, a broken reference stops the command. Any other text would be used as the
		// value, and import would offer to store it.
		markers = []string{removed}
	}
	if len(markers[0]) > length || strings.ContainsAny(markers[0], `"'\`) {
		markers = markers[len(markers)-1:]
	}
	return markers[0] + strings.Repeat("x", length)
}

// mayBeBase64 reports whether a match is part of a longer word, or by itself decodes to text.
func mayBeBase64(text []byte, m redact.Match) bool {
	after := text[m.End:min(m.End+1, len(text))]
	continues := len(after) > 0 && (keyshape.IsAlphanumeric(after[0]) || after[0] == '=')
	if continues || !keyshape.EndsOutsideWord(text[:m.Start]) {
		return true
	}
	decoded, err := base64.RawStdEncoding.DecodeString(string(text[m.Start:m.End]))
	return err == nil && utf8.Valid(decoded)
}

// breaksJSON reports whether a text, or a line of it, was JSON before an edit and is not after. The edit kept every offset.
func breaksJSON(before, after []byte) bool {
	if json.Valid(before) {
		return !json.Valid(after)
	}
	for line := range bytes.Lines(before) {
		edited := after[:len(line)]
		after = after[len(line):]
		if !bytes.Equal(line, edited) && json.Valid(line) && !json.Valid(edited) {
			return true
		}
	}
	return false
}
