package redact

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// minWhole is the length of the shortest form that gets a fingerprint.
const minWhole = 8

// Fingerprints recognise values that the writer of a text does not hold, and so could be
// guessing at. They match only a whole value or a whole secret field, in any usual encoding.
//
// They keep a keyed hash and the lengths of each form, and nothing else of it. So neither
// the result nor the time taken can show that a guess was close. A short or everyday value
// is left out, since every guess at it could be tried.
//
// They are safe for concurrent use.
type Fingerprints struct {
	mu sync.Mutex
	// pending are hashed on first use: many commands print nothing.
	pending []Secret
	// added has the hash of each value, which saves spelling it again.
	added map[uint64]bool
	built *printTable
}

// NewFingerprints returns the fingerprints of secrets, under a new key.
func NewFingerprints(secrets []Secret) *Fingerprints {
	key := hashKey(rand.Uint64()&^7 | 3) //nolint:gosec // this generator is ChaCha8, seeded by the system
	f := &Fingerprints{added: map[uint64]bool{}, built: &printTable{key: key}}
	f.Add(secrets)
	return f
}

// Add has f recognise more secrets, in the streams that are already open too.
func (f *Fingerprints) Add(secrets []Secret) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range secrets {
		if sum := f.built.key.sum(s.Value); !f.added[sum] {
			f.added[sum] = true
			f.pending = append(f.pending, s)
		}
	}
}

func (f *Fingerprints) table() *printTable {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending != nil {
		f.built, f.pending = f.built.with(f.pending), nil
	}
	return f.built
}

// A hashKey is the base of a polynomial hash. It is 3 modulo 8, so that its powers take longest to repeat.
type hashKey uint64

func (k hashKey) sum(text []byte) (sum uint64) {
	for _, c := range text {
		sum = k.roll(sum, c)
	}
	return sum
}

// roll adds one to c, so that a leading NUL counts.
func (k hashKey) roll(sum uint64, c byte) uint64 { return sum*uint64(k) + uint64(c) + 1 }

func (k hashKey) power(n int) uint64 {
	power := uint64(1)
	for square := uint64(k); n > 0; n, square = n/2, square*square {
		if n%2 == 1 {
			power *= square
		}
	}
	return power
}

// A layout is the length of a form's longest word, and how many bytes come before and after that.
// The form can only be where a text has such a word, so the rest of the text need not be hashed.
type layout struct{ before, word, after int }

func (l layout) length() int { return l.before + l.word + l.after }

func layoutOf(text []byte) layout {
	l := layout{after: len(text)}
	for start, end := nextWord(text, 0, 1); start < end; start, end = nextWord(text, end, l.word+1) {
		l = layout{before: start, word: end - start, after: len(text) - end}
	}
	return l
}

// A printTable is the fingerprints at one time. Nothing changes it.
type printTable struct {
	key hashKey
	// forms are by their hash. They have an owner and no text.
	forms  map[uint64]*form
	hashes filter
	// layouts are sorted by word, and powers has the key to the power of each one's length.
	layouts []layout
	powers  []uint64
	// longest is the length of the longest form, and margin the most that one has on a side of its word.
	longest, margin int
	// searchesBinary is set if a form is not ASCII, or is too short to be found among the stretches that are.
	searchesBinary bool
}

// with returns a table that has secrets too.
func (t *printTable) with(secrets []Secret) *printTable {
	next := &printTable{key: t.key, forms: map[uint64]*form{}, searchesBinary: t.searchesBinary}
	maps.Copy(next.forms, t.forms)
	layouts := map[layout]bool{}
	for _, l := range t.layouts {
		layouts[l] = true
	}
	var joined view
	for _, s := range secrets {
		bare := &form{owner: ownerOf(s)}
		strong := slices.DeleteFunc(allPartsOf(string(s.Value)), func(p part) bool { return p.rule != anywhere })
		for _, f := range spellings(s, strong) {
			joined.loadJoined(f.text)
			if l := layoutOf(joined.text); l.length() >= minWhole {
				sum := t.key.sum(joined.text)
				next.forms[sum], layouts[l] = cmp.Or(next.forms[sum], bare), true
				next.searchesBinary = next.searchesBinary || l.length() < minStretch || !isASCII(joined.text)
			}
		}
	}
	next.hashes = newFilter(len(next.forms))
	for sum := range next.forms {
		next.hashes.add(sum)
	}
	next.layouts = slices.SortedFunc(maps.Keys(layouts), func(a, b layout) int { return cmp.Compare(a.word, b.word) })
	for _, l := range next.layouts {
		next.powers = append(next.powers, t.key.power(l.length()))
		next.longest, next.margin = max(next.longest, l.length()), max(next.margin, l.before, l.after)
	}
	return next
}
