package leftovers

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
)

// A file is read in overlapping pieces, so that a value at the end of one piece is whole in the next.
const pieceSize, overlap = 2 << 20, 128 << 10

// compressed has the first bytes of gzip, zstd, zip, xz and 7z.
var compressed = []string{"\x1f\x8b", "\x28\xb5\x2f\xfd", "PK\x03\x04", "\xfd7zXZ", "7z\xbc\xaf"}

// read returns the secrets in a file. If it could not read the whole file, gap says why.
func (r *searcher) read(ctx context.Context, f file, buffer []byte) (keys []Key, gap Gap) {
	if ctx.Err() != nil {
		return nil, OutOfTime
	}
	// It may have become a pipe or a link since it was listed.
	opened, err := os.OpenFile(f.path, os.O_RDONLY|openFlags, 0)
	if err != nil {
		return nil, Unreadable
	}
	defer opened.Close()
	n, _ := opened.ReadAt(buffer[:8], 0) // the next read meets the same error
	begins := func(mark string) bool { return bytes.HasPrefix(buffer[:n], []byte(mark)) }
	in := io.Reader(opened)
	switch {
	case slices.ContainsFunc(compressed, begins):
		return nil, Compressed
	case begins("\xff\xfe"), begins("\xfe\xff"):
		in = transform.NewReader(opened, unicode.BOMOverride(transform.Nop))
	}
	for kept, line := 0, 1; ; kept = overlap {
		n, err := io.ReadFull(in, buffer[kept:])
		isLast := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !isLast {
			return keys, Unreadable
		}
		piece := buffer[:kept+n]
		keys = r.addKeys(ctx, keys, f, piece, line)
		if ctx.Err() != nil {
			return keys, OutOfTime
		} else if isLast {
			return append(keys, r.serverKeys(f)...), ""
		}
		line += countLines(piece[:len(piece)-overlap])
		copy(buffer, piece[len(piece)-overlap:])
	}
}

// serverKeys returns the tokens in an agent's backup of its config that are neither stored nor well known.
func (r *searcher) serverKeys(f file) (keys []Key) {
	for name, value := range r.Machine.BackupLeaks(f.path) {
		isNamed := r.Prints.Find([]byte(value)) != nil || keyshape.Find(value) != nil
		if !isNamed && !strings.Contains(value, removed) {
			keys = append(keys, Key{Name: r.mask(name), IsGuess: true})
		}
	}
	return keys
}

// find returns the values in a text. A transcript is JSON, so it is also searched with JSON's escapes removed.
func find(prints *redact.Fingerprints, text []byte, kind Kind) []redact.Match {
	matches := prints.Find(text)
	if kind != Transcript {
		return matches
	}
	plain, view := matches, unescaped(text)
	for _, m := range prints.Find(view) {
		if m.Start > 0 && text[m.Start-1] == '\\' && view[m.Start-1] == '\n' {
			m.Start-- // it begins with an escape
		}
		for len(plain) > 0 && plain[0].End < m.End {
			plain = plain[1:]
		}
		if len(plain) == 0 || plain[0].Start > m.Start {
			matches = append(matches, m)
		}
	}
	return matches
}

// unescaped undoes JSON's short escapes. It keeps every offset by padding with line breaks, which fingerprints ignore.
func unescaped(text []byte) []byte {
	view := bytes.Clone(text)
	for rest := view; ; rest = rest[2:] {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 || at == len(rest)-1 {
			return view
		}
		rest = rest[at:]
		switch rest[1] {
		case 'n', 'r':
			rest[0], rest[1] = '\n', '\n'
		case '"', '\\', '/':
			rest[0] = '\n'
		}
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }

// addKeys appends the secrets in piece that keys does not have yet. line is the number of the piece's first line.
func (r *searcher) addKeys(ctx context.Context, keys []Key, f file, piece []byte, line int) []Key {
	binary := isBinary(piece)
	add := func(key Key, start int) {
		isSame := func(k Key) bool { return k.Name == key.Name && k.IsStored == key.IsStored }
		if slices.ContainsFunc(keys, isSame) || ctx.Err() != nil {
			return
		}
		if !binary {
			key.Line = line + countLines(piece[:start])
		}
		if r.IsReported == nil || !r.IsReported(f.path, key.Line) {
			keys = append(keys, key)
		}
	}
	matches := find(r.Prints, piece, f.kind)
	for _, m := range matches {
		add(Key{Name: m.Name, IsStored: m.Stored}, m.Start)
	}
	// Bundles are full of public keys and samples, and a config has a check of its own.
	if binary || f.kind == Generated || f.kind == Config {
		return keys
	}
	if matches != nil { // blank the matches below, or a stored key would be reported twice
		piece = bytes.Clone(piece)
	}
	for _, m := range matches {
		for i := m.Start; i < m.End; i++ {
			if piece[i] != '\n' {
				piece[i] = ' '
			}
		}
	}
	for _, key := range keyshape.Find(string(piece)) {
		add(Key{Name: key.Name, IsGuess: true}, key.Start)
	}
	return keys
}
