package leftovers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

// maxEdit is the size of the largest file that is edited, which is done in memory.
const maxEdit = 512 << 20

var (
	errOpen    = errors.New("a program has it open")
	errBinary  = errors.New("it is a database or another binary file")
	errChanged = errors.New("it changed meanwhile")
)

// An Edit is the removal of the stored values from one file.
type Edit struct {
	Hit
	// Err says why the file is left as it is.
	Err      error
	identity string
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
		e := &Edit{Hit: hit, identity: disk.Identity(hit.Path)}
		switch {
		case isUnder(hit.Path, root):
			e.Err = errors.New("it is in the project")
		case hit.Keys[0].Line == 0:
			e.Err = errBinary
		default:
			e.Err = e.check(ctx)
		}
		edits = append(edits, e)
	}
	return edits
}

// check returns an error unless the file is as it was planned, has no other name, and is open nowhere.
func (e *Edit) check(ctx context.Context) error {
	if disk.Target(e.Path) != e.Path || disk.Links(e.Path) > 1 {
		return errors.New("it is linked to another place")
	}
	if open, err := isOpen(ctx, e.Path); err != nil {
		return fmt.Errorf("keygrant cannot tell whether a program has it open (%w)", err)
	} else if open {
		return errOpen
	}
	if disk.Identity(e.Path) != e.identity {
		return errChanged
	}
	return nil
}

// Apply makes the edit in one step, or returns why it did not. The caller must have a person's approval.
func (e *Edit) Apply(ctx context.Context, prints *redact.Fingerprints) error {
	before, err := disk.Read(e.Path, maxEdit)
	if err != nil {
		return err
	}
	if isBinary(before) {
		return errBinary
	}
	after := without(before, prints, e.Kind)
	if breaksJSON(before, after) {
		return errors.New("it would no longer be valid JSON")
	}
	return disk.Swap(e.Path, after, func() error { return cmp.Or(ctx.Err(), e.check(ctx)) })
}

// without overwrites each stored value with as many bytes, as an agent may keep offsets into its transcript.
func without(text []byte, prints *redact.Fingerprints, kind Kind) []byte {
	matches := slices.DeleteFunc(prints.Find(text), func(m redact.Match) bool { return !m.Stored })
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
		// If this is restored over an env file, a command stops at a reference that leads nowhere.
		// Any other text would pass for the value, and import would offer to store it.
		markers = []string{dotenv.Scheme + "REMOVED"}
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
