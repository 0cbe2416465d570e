package redact

import "slices"

// An owner is the secret that a form belongs to.
type owner struct {
	marker string
	// names are the variables that hold it. They are nil for a well-known key.
	names []string
	// isLeft is set for a secret that import left in a file.
	isLeft bool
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
	// contents is set for a JSON document. Where only a piece of it is printed, only these are masked.
	contents []stretch
}

// unbroken returns how many adjacent bytes an occurrence is sure to have.
func (f *form) unbroken() int {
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

// matchRight compares text from at with the form from offset, and returns where
// they part and whether the form had ended. Line ends that run up to the end of
// text count as matched, since the form may go on after them.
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

// matchLeft is matchRight backwards, going no further back than floor.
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

// skips reports whether c is part of one line end within a wrapped form.
func (f *form) skips(c byte, skipped int) bool {
	return f.wraps && skipped < 2 && isLineEnd(c)
}
