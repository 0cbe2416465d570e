package redact

import "slices"

// An owner is the secret that a form belongs to.
type owner struct {
	marker string
	// names are the variables that hold it. They are nil for a well-known key.
	names []string
	// unstored is set for a secret that import left in a file.
	unstored bool
}

func ownerOf(s Secret) *owner {
	return &owner{marker: markerOf(s.Name), names: append([]string{s.Name}, s.Variables...)}
}

func markerOf(name string) string { return "[" + name + ":REDACTED]" }

// A form is one way that a secret, or a part of it, can be printed.
type form struct {
	owner *owner
	text  []byte
	rule  rule
	// sparse is set if not every run of it is indexed.
	sparse bool
	// wraps is set for encodings that tools break into lines.
	wraps bool
	// public marks the bytes that give nothing away by themselves. It may be nil.
	public []bool
	// contents lists the strings and long numbers of a JSON document. If only part of the document is printed, only these are masked.
	contents []byteRange
}

// minContiguous returns the least number of adjacent bytes in any occurrence. A line break can split a form that wraps.
func (f *form) minContiguous() int {
	if f.wraps {
		return max((len(f.text)+1)/2, 4)
	}
	return len(f.text)
}

// isPublic reports whether all of text[from:to] is public.
func (f *form) isPublic(from, to int) bool {
	return f.public != nil && !slices.Contains(f.public[from:to], false)
}

func (f *form) longestPublic() int {
	longest, run := 0, 0
	for _, public := range f.public {
		run++
		if !public {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// matchRight compares text[at:] with f.text[offset:]. It returns where the match ends in text, and whether it reached the
// end of the form. Line breaks at the very end of text count as matched, since the form may continue after them.
func (f *form) matchRight(text []byte, at, offset int) (end int, complete bool) {
	end = at
	for ; at < len(text) && offset < len(f.text); at++ {
		if text[at] == f.text[offset] {
			offset++
			end = at + 1
		} else if !f.skips(text[at], at-end) {
			return end, false
		}
	}
	return at, offset == len(f.text)
}

// matchLeft is like matchRight, but compares backwards and stops at floor.
func (f *form) matchLeft(text []byte, at, offset, floor int) (start int, complete bool) {
	start = at
	for ; at > floor && offset > 0; at-- {
		if text[at-1] == f.text[offset-1] {
			offset--
			start = at - 1
		} else if !f.skips(text[at-1], start-at) {
			break
		}
	}
	return start, offset == 0
}

// skips reports whether c is part of one line break within a wrapped form.
func (f *form) skips(c byte, skipped int) bool {
	return f.wraps && skipped < 2 && isLineEnd(c)
}
