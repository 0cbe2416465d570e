package redact

import (
	"encoding/binary"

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
	for start, end := nextWord(text, 0, 1); start < end; start, end = nextWord(text, end, l.word+1) {
		l = layout{before: start, word: end - start, after: len(text) - end, traits: sureTraitsOf(text[start:end])}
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

const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// inRange sets the top bit of each of 8 bytes whose other bits are from low to high.
func inRange(eight uint64, low, high byte) uint64 {
	eight &^= topBits
	return (eight + uint64(0x80-low)*eachByte) &^ (eight + uint64(0x7f-high)*eachByte) & topBits
}

// traitsOf looks at 8 bytes at a time.
func traitsOf(word []byte) (all traits) {
	const even, odd = 0x0080008000800080, 0x8000800080008000
	var capitals, pastF, nuls, firstBefore uint64
	for at := 0; at < len(word); at += 8 {
		eight := loadEight(word, at)
		capitals |= inRange(eight, 'A', 'Z')
		pastF |= inRange(eight, 'g', 'z')
		nuls |= inRange(eight, 0, 0)
		first := inRange(eight, '2', '7') // the first digit of a printable character
		if both := first & firstBefore; both&even == even || both&odd == odd {
			all |= hasTextInHex
		}
		firstBefore = first
	}
	return all | traitIf(capitals, hasCapital) | traitIf(pastF, hasLetterPastF) | traitIf(nuls, hasNUL)
}

func traitIf(found uint64, t traits) traits {
	if found == 0 {
		return 0
	}
	return t
}

// loadEight fills what is past the end of word with bytes that have no trait.
func loadEight(word []byte, at int) uint64 {
	if at+8 <= len(word) {
		return binary.LittleEndian.Uint64(word[at:])
	}
	eight := uint64('0' * eachByte)
	for i := len(word) - 1; i >= at; i-- {
		eight = eight<<8 | uint64(word[i])
	}
	return eight
}

// sureTraitsOf returns those that traitsOf finds in any word that contains this one, wherever it is in that.
func sureTraitsOf(word []byte) traits {
	const enough = 24 // two whole groups of 8, however they fall
	all := traitsOf(word) &^ hasTextInHex
	for at := 0; at < enough; at += 2 {
		if len(word) < enough || word[at] < '2' || word[at] > '7' {
			return all
		}
	}
	return all | hasTextInHex
}

// inWord marks the bytes that keys, their encodings and UTF-16 are made of.
var inWord = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= 0x80 || keyshape.IsAlphanumeric(byte(c))
	}
	for _, c := range "\x00_-+/%*!#$^~" {
		table[c] = true
	}
	return table
}()

// nextWord returns the first word from at on that has least bytes or more. If there is none, start equals end.
func nextWord(text []byte, at, least int) (start, end int) {
	// Reading backwards from where such a word would end skips most of ordinary text.
	for start = at; start+least <= len(text); {
		back := start + least
		for back > at && inWord[text[back-1]] {
			back--
		}
		if back > at {
			start, at = back, start+least
			continue
		}
		end = start + least
		for end < len(text) && inWord[text[end]] {
			end++
		}
		return start, end
	}
	return len(text), len(text)
}
