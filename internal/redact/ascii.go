package redact

import (
	"encoding/binary"
	"iter"
	"slices"
	"unicode/utf8"
)

// Most large replies are binary, and most keys are ASCII in every form, so the search skips what is not ASCII. The time
// that this takes depends only on the text.

// minStretch is the shortest ASCII text that is certain to contain one of the sampled windows.
const minStretch = 16

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

// nextASCII returns the first of at, at+stride, ... where 8 bytes are ASCII, or the first that is within 8 bytes of the end.
func nextASCII(text []byte, at, stride int) int {
	for at+8 <= len(text) && !isASCIIWindow(text[at:]) {
		at += stride
	}
	return at
}

func isASCIIWindow(text []byte) bool { return binary.LittleEndian.Uint64(text)&0x8080808080808080 == 0 }

// asciiStretches yields ranges of text that together cover every sequence of minStretch or more ASCII bytes.
func asciiStretches(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := nextASCII(text, 0, 8); at+8 <= len(text); at = nextASCII(text, at, 8) {
			start := max(0, at-7)
			for at+8 <= len(text) && isASCIIWindow(text[at:]) {
				at += 8
			}
			if !yield(start, min(len(text), at+7)) {
				return
			}
		}
	}
}
