package redact

import (
	"bytes"
	"encoding/hex"
	"slices"
	"sort"
	"strconv"
	"strings"
)

const (
	// maxDumpLine is the length of the longest line that xxd writes.
	maxDumpLine = 1200
	// minOffset is the fewest digits in the offset that a line begins with, if it has one.
	minOffset = 6
	// dumpGrowth is an upper bound on the characters that a dump prints for each byte.
	dumpGrowth = 8
)

// A dump holds the bytes decoded from the output of xxd, od or hexdump.
type dump struct {
	data  []byte
	lines []dumpLine
}

// A dumpLine is the range of one line in the text, without its offset column. Its bytes end at dataEnd in the dump's data.
type dumpLine struct{ start, end, dataEnd int }

// dumps holds two dumps of a text: from its lines of characters, and from its lines of numbers. od can alternate between them.
type dumps [2]dump

func (d *dumps) load(text []byte) {
	for i := range d {
		d[i].data, d[i].lines = d[i].data[:0], d[i].lines[:0]
	}
	inDump := false
	for start, end := 0, 0; start < len(text); start = end + 1 {
		end = len(text)
		if n := bytes.IndexByte(text[start:], '\n'); n >= 0 {
			end = start + n
		}
		if d.loadLine(text[start:end], start) {
			inDump = true
		} else if inDump { // a short value is masked only apart from other text
			inDump = false
			d[0].data, d[1].data = append(d[0].data, '\n'), append(d[1].data, '\n')
		}
	}
}

// loadLine decodes a line that starts at offset start, and reports whether it is part of a dump.
func (d *dumps) loadLine(line []byte, start int) bool {
	offset := 0
	for offset < len(line) && isHex[line[offset]] {
		offset++
	}
	shortOffset := 0 < offset && offset < minOffset
	if shortOffset || offset == len(line) || len(line) > maxDumpLine {
		return false
	}
	isXxd := offset > 0 && line[offset] == ':'
	if isXxd {
		offset++
	}
	cells := bytes.TrimSuffix(line[offset:], []byte("\r"))
	if len(cells) == 0 || cells[0] != ' ' {
		return false
	}
	into := &d[0]
	data, ok := appendCharacters(into.data, cells)
	if !ok {
		into = &d[1]
		data, ok = appendNumbers(into.data, cells, isXxd)
	}
	if ok {
		into.data = data
		into.lines = append(into.lines, dumpLine{start: start + offset + 1, end: start + offset + len(cells), dataEnd: len(data)})
	}
	return ok
}

var isHex = func() (table [256]bool) {
	for _, c := range "0123456789abcdefABCDEF" {
		table[c] = true
	}
	return table
}()

// characterNames are what od -c and od -a write for the bytes of text that do not show.
var characterNames = map[string]byte{
	"": ' ', "sp": ' ', `\n`: '\n', "nl": '\n', `\r`: '\r', "cr": '\r', `\t`: '\t', "ht": '\t', `\0`: 0, "nul": 0,
	`\a`: '\a', `\b`: '\b', `\f`: '\f', `\v`: '\v', `\\`: '\\',
}

// appendCharacters reads the cells of od -c, -a and -b, which are four columns wide.
func appendCharacters(data, cells []byte) (_ []byte, ok bool) {
	const width = 4
	for ; len(cells) >= width; cells = cells[width:] {
		cell := bytes.TrimLeft(cells[:width], " ")
		if len(cell) == width {
			return nil, false
		} else if len(cell) == 1 {
			data = append(data, cell[0])
		} else if c, named := characterNames[string(cell)]; named {
			data = append(data, c)
		} else if n, err := parseOctal(cell, 8); err == nil && len(cell) == 3 {
			data = append(data, byte(n))
		} else {
			return nil, false
		}
	}
	return data, len(bytes.TrimLeft(cells, " ")) == 0
}

// parseOctal checks the first byte itself, to avoid allocating an error for ordinary text.
func parseOctal(cell []byte, bits int) (uint64, error) {
	if !isDigit(cell[0]) {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseUint(string(cell), 8, bits)
}

// appendNumbers reads groups of hex digits, or od's octal words, up to the column of text.
// Only xxd writes a group's bytes in order: the others write it as a little-endian number.
func appendNumbers(data, cells []byte, isXxd bool) (_ []byte, ok bool) {
	const octalWord = 6
	if isXxd {
		cells, _, _ = bytes.Cut(cells, []byte("  ")) // its column of text has no frame, and can look like hex
	}
	before := len(data)
	for cell := range bytes.FieldsSeq(cells) {
		if len(cell)%2 == 1 || slices.ContainsFunc(cell, func(c byte) bool { return !isHex[c] }) {
			return data, len(data) > before && (len(cell) == 1 || strings.IndexByte("|>", cell[0]) >= 0)
		}
		group := len(data)
		data, _ = hex.AppendDecode(data, cell) // it is hex
		if isXxd {
			continue
		}
		slices.Reverse(data[group:])
		if len(cell) == octalWord {
			n, _ := parseOctal(cell, 16) // anything else is no dump, and matches nothing
			data = append(data[:group], byte(n), byte(n>>8))
		}
	}
	return data, len(data) > before
}

// find runs search on the decoded bytes, and appends a span for each line that shows any part of a match.
func (d *dumps) find(spans []span, search func(data []byte) []span) []span {
	for _, one := range d {
		if len(one.lines) == 0 {
			continue
		}
		for _, s := range search(one.data) {
			first := sort.Search(len(one.lines), func(i int) bool { return one.lines[i].dataEnd > s.start })
			for _, line := range one.lines[first:] {
				shown := s
				shown.start, shown.end = line.start, line.end
				spans = append(spans, shown)
				if line.dataEnd >= s.end {
					break
				}
			}
		}
	}
	return spans
}

// tail returns the offset of the dump's last few lines, which may hold the start of a match. end is the length of the
// text. It returns end if the text does not end in a dump.
func (d *dumps) tail(end int) int {
	start := end
	for _, one := range d {
		if len(one.lines) > 0 && end-one.lines[len(one.lines)-1].end < lookBack {
			first := sort.Search(len(one.lines), func(i int) bool { return one.lines[i].dataEnd > len(one.data)-3*runLength })
			start = min(start, one.lines[min(first, len(one.lines)-1)].start)
		}
	}
	return max(start, end-maxDumpLine)
}
