package redact

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"keygrant/internal/redact/keyshape"
)

// A layout describes a form's longest word: its length, its traits, and how many bytes come before and after it. A form
// can occur only where the text has such a word, so the rest of the text need not be hashed.
type layout struct {
	before, word, after int
	traits              traits
}

func (l *layout) length() int { return l.before + l.word + l.after }

func layoutOf(text []byte) layout {
	l := layout{after: len(text)}
	for start, end, has := nextWord(text, 0, 1); start < end; start, end, has = nextWord(text, end, l.word+1) {
		l = layout{before: start, word: end - start, after: len(text) - end, traits: has | guaranteedHexTrait(text[start:end])}
	}
	if !isASCII(text) {
		l.traits |= notASCII
	}
	return l
}

// starts returns the first and last offset at which the form could start, if its longest word lies within text[start:end].
func (l *layout) starts(start, end int) (first, last int) {
	first, last = start, end-l.word
	if l.before > 0 {
		last = start
	}
	if l.after > 0 {
		first = end - l.word
	}
	return first - l.before, last - l.before
}

// traits are the classes of characters in a word. A word has all the traits of any word that it contains. They depend only
// on a key's alphabet and encoding, so they reveal almost nothing. Most long words in a log lack them, and are skipped.
type traits uint8

const (
	hasCapital traits = 1 << iota
	hasLetterPastF
	hasNUL
	// hasTextInHex means a row of hex pairs that each encode a printable character.
	hasTextInHex
	allTraits = 1<<iota - 1
	// notASCII applies to the whole form, not only to its longest word.
	notASCII traits = allTraits + 1
)

// isWordByte marks, in byteTraits, the bytes that can occur in a key, in its encodings or in UTF-16.
const isWordByte traits = 0x80

var byteTraits = func() (table [256]traits) {
	for c := range table {
		switch {
		case c == 0:
			table[c] = isWordByte | hasNUL
		case 'A' <= c && c <= 'Z':
			table[c] = isWordByte | hasCapital
		case 'g' <= c && c <= 'z':
			table[c] = isWordByte | hasLetterPastF
		case c >= utf8.RuneSelf, keyshape.IsAlphanumeric(byte(c)), strings.ContainsRune("_-+/%*!#$^~", rune(c)):
			table[c] = isWordByte
		}
	}
	return table
}()

// nextWord returns the first word at or after at that has least bytes or more, and its traits. If there is none, start equals end.
func nextWord(text []byte, at, least int) (start, end int, has traits) {
	// Reading backwards from where such a word would end skips most of ordinary text.
	for start = at; start+least <= len(text); {
		back, more := start+least, traits(0)
		for back > at && byteTraits[text[back-1]] != 0 {
			back--
			more |= byteTraits[text[back]]
		}
		if back > at {
			start, at, has = back, start+least, more
			continue
		}
		has |= more
		for end = start + least; end < len(text) && byteTraits[text[end]] != 0; end++ {
			has |= byteTraits[text[end]]
		}
		return start, end, has &^ isWordByte
	}
	return len(text), len(text), 0
}

// hexRun is how many digits it takes to fill two whole groups of 8, however they fall.
const hexRun = 24

// hexTrait returns hasTextInHex if word looks like text in hex. It tests 8 bytes at a time for the digits 2 to 7, with
// which the code of a printable character starts.
func hexTrait(word []byte) traits {
	const eachByte, even, odd = 0x0101010101010101, 0x0080008000800080, 0x8000800080008000
	if len(word) < hexRun {
		return 0
	}
	for before := uint64(0); len(word) >= 8; word = word[8:] {
		eight := binary.LittleEndian.Uint64(word) &^ (even | odd)
		inRange := (eight + (0x80-'2')*eachByte) &^ (eight + (0x7f-'7')*eachByte)
		if both := inRange & before; both&even == even || both&odd == odd {
			return hasTextInHex
		}
		before = inRange
	}
	return 0
}

// guaranteedHexTrait returns the trait that hexTrait is certain to find in any word that contains this one, at any alignment.
func guaranteedHexTrait(word []byte) traits {
	for at := 0; at < hexRun; at += 2 {
		if len(word) < hexRun || word[at] < '2' || word[at] > '7' {
			return 0
		}
	}
	return hasTextInHex
}
