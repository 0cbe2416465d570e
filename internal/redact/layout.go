package redact

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"keygrant/internal/redact/keyshape"
)

// A layout is the length of a form's longest word, its traits, and how many bytes come before and after it.
// The form can only be where a text has such a word, so the rest of the text need not be hashed.
type layout struct {
	before, word, after int
	traits              traits
}

func (l *layout) length() int { return l.before + l.word + l.after }

func layoutOf(text []byte) layout {
	l := layout{after: len(text)}
	for start, end, has := nextWord(text, 0, 1); start < end; start, end, has = nextWord(text, end, l.word+1) {
		l = layout{before: start, word: end - start, after: len(text) - end, traits: has | sureHexTrait(text[start:end])}
	}
	if !isASCII(text) {
		l.traits |= notASCII
	}
	return l
}

// starts returns the first and last place that a form could begin at, if its longest word is within the word from start to end.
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

// The traits of a word are also those of any word that contains it. They follow from a key's
// alphabet and encoding, so they tell next to nothing of it. Most long words in a log lack them.
type traits uint8

const (
	hasCapital traits = 1 << iota
	hasLetterPastF
	hasNUL
	// hasTextInHex is for pairs of hex digits in a row that could each be a character.
	hasTextInHex
	allTraits = 1<<iota - 1
	// notASCII is said of a whole form.
	notASCII traits = allTraits + 1
)

// isWordByte is in byteTraits for the bytes that keys, their encodings and UTF-16 are made of.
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

// nextWord returns the first word from at on that has least bytes or more, and the traits that its bytes give it.
// If there is none, start equals end.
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

// hexTrait looks at 8 bytes at a time for 2 to 7, the first digit of a printable character.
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

// sureHexTrait returns what hexTrait finds in any word that contains this one, wherever it is in that.
func sureHexTrait(word []byte) traits {
	for at := 0; at < hexRun; at += 2 {
		if len(word) < hexRun || word[at] < '2' || word[at] > '7' {
			return 0
		}
	}
	return hasTextInHex
}
