package redact

import (
	"bytes"
	"sort"
)

const (
	escape = 0x1b
	// maxCode is the length of the longest colour code that is recognised.
	maxCode = 48
)

// A view is a buffer as a terminal shows it: without its colour codes.
type view struct {
	text []byte
	cuts []cut
	own  []byte // backs text when there are codes
}

// A cut maps an offset in the view (shown) to an offset in the buffer (raw).
type cut struct{ shown, raw int32 }

// load makes v the view of raw, and reports whether it differs from raw.
func (v *view) load(raw []byte) bool {
	v.text, v.cuts = raw, v.cuts[:0]
	at := bytes.IndexByte(raw, escape)
	if at < 0 {
		return false
	}
	text, copied := v.own[:0], 0
	for {
		if n := codeLength(raw[at:]); n > 0 {
			text = append(text, raw[copied:at]...)
			copied = at + n
			v.cuts = append(v.cuts, cut{shown: int32(len(text)), raw: int32(copied)})
		}
		at = max(at+1, copied)
		next := bytes.IndexByte(raw[at:], escape)
		if next < 0 {
			break
		}
		at += next
	}
	v.own = append(text, raw[copied:]...)
	v.text = v.own
	return len(v.cuts) > 0
}

// loadJoined makes v the view of raw without its line breaks.
func (v *view) loadJoined(raw []byte) {
	text, cuts := v.own[:0], v.cuts[:0]
	for at := 0; at < len(raw); {
		n := bytes.IndexByte(raw[at:], '\n')
		if n < 0 {
			text = append(text, raw[at:]...)
			break
		}
		line := raw[at : at+n]
		if n > 0 && line[n-1] == '\r' {
			line = line[:n-1]
		}
		text, at = append(text, line...), at+n+1
		cuts = append(cuts, cut{shown: int32(len(text)), raw: int32(at)})
	}
	v.text, v.own, v.cuts = text, text, cuts
}

// codeLength returns the length of the colour code that raw begins with, or 0.
// A code that the end of raw cuts short counts.
func codeLength(raw []byte) int {
	switch {
	case len(raw) == 1:
		return 1
	case raw[1] == '(' && (len(raw) == 2 || raw[2] == 'B'): // from tput sgr0
		return min(3, len(raw))
	case raw[1] != '[':
		return 0
	}
	for i := 2; i < maxCode; i++ {
		switch {
		case i == len(raw):
			return i
		case raw[i] == 'm' || raw[i] == 'K':
			return i + 1
		case raw[i] < '0' || raw[i] > ';':
			return 0
		}
	}
	return 0
}

// raw returns where the byte at shown is in the buffer.
func (v *view) raw(shown int) int {
	i := sort.Search(len(v.cuts), func(i int) bool { return int(v.cuts[i].shown) > shown })
	if i == 0 {
		return shown
	}
	return int(v.cuts[i-1].raw) + shown - int(v.cuts[i-1].shown)
}

// rawSpan converts a span's offsets in the view to offsets in the buffer.
func (v *view) rawSpan(s span) span {
	s.start, s.end = v.raw(s.start), v.raw(s.end-1)+1
	return s
}
