package redact

import (
	"slices"
	"sync"
)

// A search looks for fingerprints in one piece of text.
type search struct {
	*fingerprintTable
	*searchIndex
	// joined is the text without its line breaks, as tools wrap base64 and hex.
	joined view
	// sums[i] is the hash of the i bytes of joined text that begin at origin.
	sums   []uint64
	origin int
}

var searches = sync.Pool{New: func() any { return new(search) }}

// find appends each whole form in text. Which bytes it hashes depends only on the layouts and on the words in text, so its
// timing does not show how close a guess is.
func (t *fingerprintTable) find(spans []span, text []byte) []span {
	if len(t.layouts) == 0 {
		return spans
	}
	s := searches.Get().(*search)
	defer searches.Put(s)
	s.fingerprintTable, s.searchIndex = t, t.index()
	if s.searchesBinary {
		return s.findFrom(spans, text, 0)
	}
	for start, end := range asciiStretches(text) {
		spans = s.findFrom(spans, text[:end], start)
	}
	return spans
}

func (s *search) findFrom(spans []span, text []byte, start int) []span {
	// Search in pieces to bound the memory. The pieces overlap by the longest form, with room for its line breaks.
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
	for _, l := range s.byTraits[0] {
		if l.word == 0 && l.length() <= len(text) { // it is all punctuation, and could be anywhere
			s.hash(0, len(text))
			spans = s.compare(spans, 0, len(text)-l.length(), &l)
		}
	}
	for start, end, has := nextWord(text, 0, least); start < end; start, end, has = nextWord(text, end, least) {
		candidates := s.byTraits[has|hexTrait(text[start:end])]
		for i := range candidates {
			l := &candidates[i]
			if l.word > end-start {
				break
			}
			first, last := l.starts(start, end)
			if first > last {
				continue
			}
			first, last = max(first, 0), min(last, len(text)-l.length())
			if l.word > 0 && first <= last {
				s.hash(first, last+l.length())
				spans = s.compare(spans, first, last, l)
			}
		}
	}
	return spans
}

// hash extends s.sums to cover the text between from and to.
func (s *search) hash(from, to int) {
	if from < s.origin {
		s.sums, s.origin = s.sums[:1], max(0, from-s.margin) // far enough back for every other layout
	} else if from >= s.origin+len(s.sums) {
		s.sums, s.origin = s.sums[:1], from
	}
	had, key := len(s.sums), s.searchIndex.base
	sum, done := s.sums[had-1], s.origin+had-1
	if to <= done {
		return
	}
	text := s.joined.text[done:to]
	s.sums = slices.Grow(s.sums, len(text))[:had+len(text)]
	sums := s.sums[had:][:len(text)]
	for i, c := range text {
		sum = key.roll(sum, c)
		sums[i] = sum
	}
}

// compare appends the forms with layout l that start at any offset from first to last.
func (s *search) compare(spans []span, first, last int, l *candidate) []span {
	length := l.length()
	for at := first; at <= last; at++ {
		starts := s.sums[at-s.origin : last+1-s.origin]
		skipped, hint := s.nextHint(starts, s.sums[at+length-s.origin:], l.power)
		if at += skipped; at > last {
			break
		}
		if !s.sized.has(withLength(hint, length)) {
			continue
		}
		if v := s.verify(s.joined.text[at:at+length], hint); v != nil {
			o := ownerOf(Secret{Name: v.Name})
			o.unstored = v.Unstored
			spans = append(spans, s.joined.rawSpan(span{start: at, end: at + length, form: &form{owner: o}, complete: true}))
		}
	}
	return spans
}

// nextHint returns the first index of starts whose hint belongs to a fingerprint, or len(starts).
func (x *searchIndex) nextHint(starts, ends []uint64, power uint64) (at int, hint uint32) {
	ends = ends[:len(starts)]
	for i, before := range starts {
		if hint := hintOf(ends[i] - before*power); x.hints.has(hint) {
			return i, hint
		}
	}
	return len(starts), 0
}
