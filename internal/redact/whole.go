package redact

import (
	"sync"

	"keygrant/internal/redact/keyshape"
)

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

// A search looks for fingerprints in one piece of text.
type search struct {
	*printTable
	// joined is the text without its line ends, as tools wrap base64 and hex.
	joined view
	// sums[i] is the hash of the i bytes of joined text that begin at origin.
	sums   []uint64
	origin int
}

var searches = sync.Pool{New: func() any { return new(search) }}

// find appends each whole form in text. What it hashes depends only on the layouts and on where text has words.
func (t *printTable) find(spans []span, text []byte) []span {
	if t.layouts == nil {
		return spans
	}
	s := searches.Get().(*search)
	defer searches.Put(s)
	s.printTable = t
	if t.searchesBinary {
		return s.findFrom(spans, text, 0)
	}
	for start, end := range asciiStretches(text) {
		spans = s.findFrom(spans, text[:end], start)
	}
	return spans
}

func (s *search) findFrom(spans []span, text []byte, start int) []span {
	// Pieces bound the memory. They overlap by a form and the line ends in it.
	for at := start; ; at += chunk {
		end := min(len(text), at+2*chunk+2*s.longest)
		if end < len(text) {
			end -= chunk
		}
		found := len(spans)
		spans = s.findIn(spans, text[at:end])
		for i := found; i < len(spans); i++ {
			spans[i].start += at
			spans[i].end += at
		}
		if end == len(text) {
			return spans
		}
	}
}

func (s *search) findIn(spans []span, piece []byte) []span {
	s.joined.loadJoined(piece)
	s.sums, s.origin = append(s.sums[:0], 0), 0
	text, least := s.joined.text, max(1, s.layouts[0].word)
	for i, l := range s.layouts {
		if l.word == 0 && l.length() <= len(text) { // it is all punctuation, and could be anywhere
			s.hash(0, len(text))
			spans = s.compare(spans, 0, len(text)-l.length(), l.length(), s.powers[i])
		}
	}
	for start, end := nextWord(text, 0, least); start < end; start, end = nextWord(text, end, least) {
		for i, l := range s.layouts {
			if l.word > end-start {
				break
			}
			first, last := l.starts(start, end)
			first, last = max(first, 0), min(last, len(text)-l.length())
			if l.word > 0 && first <= last {
				s.hash(max(0, start-s.margin), last+l.length())
				spans = s.compare(spans, first, last, l.length(), s.powers[i])
			}
		}
	}
	return spans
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

// hash has sums cover the text between from and to. from must not be less than it was before.
func (s *search) hash(from, to int) {
	if from >= s.origin+len(s.sums) {
		s.sums, s.origin = s.sums[:1], from
	}
	sums, key := s.sums, s.key
	sum, done := sums[len(sums)-1], s.origin+len(sums)-1
	for _, c := range s.joined.text[done:max(done, to)] {
		sum = key.roll(sum, c)
		sums = append(sums, sum)
	}
	s.sums = sums
}

// compare appends the forms of one length that begin from first to last.
func (s *search) compare(spans []span, first, last, length int, power uint64) []span {
	starts := s.sums[first-s.origin : last+1-s.origin]
	ends, hashes := s.sums[first+length-s.origin:][:len(starts)], s.hashes
	for i, before := range starts {
		sum := ends[i] - before*power
		if hashes.has(sum) && s.forms[sum] != nil {
			spans = append(spans, s.joined.rawSpan(span{start: first + i, end: first + i + length, form: s.forms[sum], complete: true}))
		}
	}
	return spans
}
