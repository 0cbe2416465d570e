package redact

import "keygrant/internal/redact/keyshape"

// A layout is the length of a form's longest word, its traits, and how many bytes come before and after it.
// The form can only be where a text has such a word, so the rest of the text need not be hashed.
type layout struct {
	before, word, after int
	traits              traits
}

func (l layout) length() int { return l.before + l.word + l.after }

func layoutOf(text []byte) layout {
	l := layout{after: len(text)}
	for start, end := nextWord(text, 0, 1); start < end; start, end = nextWord(text, end, l.word+1) {
		l = layout{before: start, word: end - start, after: len(text) - end, traits: traitsOf(text[start:end])}
	}
	if !isASCII(text) {
		l.traits |= notASCII
	}
	return l
}

// starts returns the first and last place that a form could begin at, if its longest word is within the word from start to end.
func (l layout) starts(start, end int) (first, last int) {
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
	// hasTextInHex is for 10 pairs of hex digits in a row that could each be a character.
	hasTextInHex
	allTraits = 1<<iota - 1
	// notASCII is said of a whole form.
	notASCII traits = allTraits + 1
)

// byteTraits has hasTextInHex for the digits that begin a printable character in hex.
var byteTraits = func() (table [256]traits) {
	for c := range table {
		switch {
		case c == 0:
			table[c] = hasNUL
		case 'A' <= c && c <= 'Z':
			table[c] = hasCapital
		case 'g' <= c && c <= 'z':
			table[c] = hasLetterPastF
		case '2' <= c && c <= '7':
			table[c] = hasTextInHex
		}
	}
	return table
}()

func traitsOf(word []byte) (all traits) {
	const tenPairs = 0x55555 * uint64(hasTextInHex)
	var recent uint64
	for _, c := range word {
		all |= byteTraits[c] &^ hasTextInHex
		recent = recent<<1 | uint64(byteTraits[c]&hasTextInHex)
		if recent&tenPairs == tenPairs {
			all |= hasTextInHex
		}
	}
	return all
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
