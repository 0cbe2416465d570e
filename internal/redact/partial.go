package redact

import (
	"bytes"
	"encoding/json"
	"sort"

	"keygrant/internal/redact/keyshape"
)

// A byteRange is text[from:to] of a form.
type byteRange struct{ from, to int32 }

// contentsOf returns the ranges of a JSON document's strings and long numbers, without punctuation or ordinary field
// names. It returns nil for any other text.
func contentsOf(text []byte) []byteRange {
	if bytes.IndexByte(text, '"') < 0 || !json.Valid(text) {
		return nil
	}
	var contents []byteRange
	for at := 0; at < len(text); at++ {
		from := at
		switch {
		case text[at] == '"':
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			isName := bytes.HasPrefix(bytes.TrimLeft(text[at+1:], " \t\r\n"), []byte(":"))
			if !isName || keyshape.Scrambled(string(text[from+1:at])) {
				contents = append(contents, byteRange{int32(from + 1), int32(at)})
			}
		case isDigit(text[at]):
			for at+1 < len(text) && isDigit(text[at+1]) {
				at++
			}
			if at+1-from >= runLength { // a shorter one that is secret is a form of its own
				contents = append(contents, byteRange{int32(from), int32(at + 1)})
			}
		}
	}
	return contents
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// appendPartial appends a partial match. left and right say on which sides the text differs from the form, and shift is
// the offset of the form in text. It trims quotes and escapes that belong to the surrounding text, so that JSON stays
// valid.
func appendPartial(spans []span, text []byte, s span, shift int, left, right bool) []span {
	if left {
		s.start += restOfEscape(text, s.start)
		if text[s.start] == '"' {
			s.start++
		}
	}
	if right {
		if text[s.end-1] == '"' && !isEscaped(text, s.end-1) {
			s.end--
		}
		if isEscaped(text, s.end) {
			s.end--
		}
	}
	contents := s.form.contents
	if contents == nil {
		return append(spans, s)
	}
	first := sort.Search(len(contents), func(i int) bool { return shift+int(contents[i].to) > s.start })
	for _, c := range contents[first:] {
		piece := s
		piece.start, piece.end = max(s.start, shift+int(c.from)), min(s.end, shift+int(c.to))
		if piece.start >= s.end {
			break
		}
		if piece.start < piece.end {
			spans = append(spans, piece)
		}
	}
	return spans
}

// isEscaped reports whether the byte at at follows a backslash that is not itself escaped.
func isEscaped(text []byte, at int) bool {
	before := text[max(0, at-lookBack):at]
	return (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 1
}

// restOfEscape returns how many bytes from at on belong to a JSON escape that began before it.
func restOfEscape(text []byte, at int) int {
	for back := 0; back <= 4 && back <= at; back++ {
		if text[at-back] == 'u' && isEscaped(text, at-back) {
			return 5 - back
		}
	}
	if isEscaped(text, at) && bytes.IndexByte([]byte(`"\/bfnrt`), text[at]) >= 0 {
		return 1
	}
	return 0
}
