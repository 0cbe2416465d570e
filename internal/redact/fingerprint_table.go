package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sort"
	"sync"
)

const (
	// minWhole is the length of the shortest form that gets a fingerprint.
	minWhole = 8
	// hintBits is how many bits of a form's rolling hash are kept. The hash is linear, so the value could be solved from the
	// full hashes of a few forms.
	hintBits = 20
)

// A digest is a truncated HMAC-SHA-256. It alone decides a match.
type digest [12]byte

// A fingerprint identifies one form. Its hint is a short hash that lets the search skip nearly every digest.
type fingerprint struct {
	hint uint32
	// layout and value are indexes into its table.
	layout, value uint32
	digest        digest
}

// A KnownValue is a value that has fingerprints, or is to get them.
type KnownValue struct {
	Name string
	// Source says where the value came from. Only the caller interprets it.
	Source string
	// Unstored is set for a secret that is not stored, and was left in a file.
	Unstored bool
	// Value is the plain text. It is nil once the fingerprints are computed.
	Value []byte
}

// A fingerprintTable is an immutable snapshot of the fingerprints.
type fingerprintTable struct {
	key    string
	values []KnownValue
	// prints are sorted by hint, and layouts by word.
	prints  []fingerprint
	layouts []layout

	once     sync.Once
	prepared *searchIndex
}

func (t *fingerprintTable) digest(text []byte) digest {
	mac := hmac.New(sha256.New, []byte(t.key))
	mac.Write(text)
	return digest(mac.Sum(nil))
}

// base returns the base of the rolling hash. It is derived from the key, so that editing the file cannot select a weak one.
func (t *fingerprintTable) base() hashKey {
	seed := t.digest(nil)
	return hashKey(binary.LittleEndian.Uint64(seed[:])&^7 | 3)
}

// update returns a new table with t.values[i] where keep[i] is true, and with the wanted parts of the added values.
func (t *fingerprintTable) update(keep []bool, added []KnownValue, wanted func(part) bool) *fingerprintTable {
	next := &fingerprintTable{key: t.key}
	moved := map[uint32]uint32{}
	for i, v := range t.values {
		if i < len(keep) && keep[i] {
			moved[uint32(i)] = uint32(len(next.values))
			next.values = append(next.values, v)
		}
	}
	var layouts []layout // one for each of next.prints
	for _, p := range t.prints {
		if to, ok := moved[p.value]; ok {
			p.value = to
			next.prints, layouts = append(next.prints, p), append(layouts, t.layouts[p.layout])
		}
	}
	base := t.base()
	var joined view
	for _, v := range added {
		parts := slices.DeleteFunc(allPartsOf(string(v.Value)), func(p part) bool { return !wanted(p) })
		for _, f := range encodeParts(Secret{Value: v.Value}, parts) {
			if joined.loadJoined(f.text); len(joined.text) >= minWhole {
				p := fingerprint{hint: hintOf(base.sum(joined.text)), value: uint32(len(next.values)), digest: t.digest(joined.text)}
				next.prints, layouts = append(next.prints, p), append(layouts, layoutOf(joined.text))
			}
		}
		v.Value = nil
		next.values = append(next.values, v)
	}
	next.sortAndIndex(layouts)
	return next
}

// sortAndIndex fills t.layouts with the distinct layouts, and sorts the table. layouts[i] is the layout of t.prints[i].
func (t *fingerprintTable) sortAndIndex(layouts []layout) {
	places := map[layout]uint32{}
	for _, l := range layouts {
		places[l] = 0
	}
	t.layouts = slices.SortedFunc(maps.Keys(places), func(a, b layout) int {
		return cmp.Or(cmp.Compare(a.word, b.word), cmp.Compare(a.before, b.before), cmp.Compare(a.after, b.after))
	})
	for i, l := range t.layouts {
		places[l] = uint32(i)
	}
	for i, l := range layouts {
		t.prints[i].layout = places[l]
	}
	slices.SortFunc(t.prints, func(a, b fingerprint) int { return cmp.Or(cmp.Compare(a.hint, b.hint), cmp.Compare(a.value, b.value)) })
}

// verify returns the value that text is a form of, or nil. If several match, it prefers a stored value, and then the newest.
func (t *fingerprintTable) verify(text []byte, hint uint32) (found *KnownValue) {
	first := sort.Search(len(t.prints), func(i int) bool { return t.prints[i].hint >= hint })
	var sum digest
	for _, p := range t.prints[first:] {
		if p.hint != hint {
			break
		}
		if t.layouts[p.layout].length() != len(text) {
			continue
		}
		if sum == (digest{}) {
			sum = t.digest(text)
		}
		if v := &t.values[p.value]; p.digest == sum && (found == nil || !v.Unstored) {
			found = v
		}
	}
	return found
}

// A searchIndex holds the lookup tables of a search. Computing them is quicker than reading them from the file.
type searchIndex struct {
	base hashKey
	// hints has the hint of each fingerprint. sized has each hint mixed with the form's length, which rejects most false matches.
	hints, sized hintSet
	// byTraits has the layouts that a word with those traits can hold, sorted by word.
	byTraits [allTraits + 1][]candidate
	// longest is the length of the longest form. margin is the most bytes that any form has on one side of its longest word.
	longest, margin int
	// searchesBinary is set if binary data cannot be skipped: some form is not ASCII, or is shorter than minStretch.
	searchesBinary bool
}

type hintSet [1 << hintBits / 64]uint64

func (s *hintSet) add(hint uint32) { s[hint/64] |= 1 << (hint % 64) }

func (s *hintSet) has(hint uint32) bool { return s[hint/64]&(1<<(hint%64)) != 0 }

func withLength(hint uint32, length int) uint32 { return hint ^ hintOf(uint64(length)) }

// A candidate is a layout with the base to the power of its length.
type candidate struct {
	layout
	power uint64
}

func (t *fingerprintTable) index() *searchIndex {
	t.once.Do(func() {
		x := &searchIndex{base: t.base()}
		for _, p := range t.prints {
			x.hints.add(p.hint)
			x.sized.add(withLength(p.hint, t.layouts[p.layout].length()))
		}
		for _, l := range t.layouts {
			c := candidate{layout{before: l.before, word: l.word, after: l.after}, x.base.power(l.length())}
			for has, listed := range &x.byTraits {
				isListed := len(listed) > 0 && listed[len(listed)-1] == c
				if l.traits&allTraits&^traits(has) == 0 && !isListed {
					x.byTraits[has] = append(x.byTraits[has], c)
				}
			}
			x.longest, x.margin = max(x.longest, l.length()), max(x.margin, l.before, l.after)
			x.searchesBinary = x.searchesBinary || l.length() < minStretch || l.traits&notASCII != 0
		}
		t.prepared = x
	})
	return t.prepared
}

// A hashKey is the base of a polynomial hash. It is 3 modulo 8, so that its powers take longest to repeat.
type hashKey uint64

func (k hashKey) sum(text []byte) (sum uint64) {
	for _, c := range text {
		sum = k.roll(sum, c)
	}
	return sum
}

func (k hashKey) roll(sum uint64, c byte) uint64 { return sum*uint64(k) + uint64(c) }

func (k hashKey) power(n int) uint64 {
	power := uint64(1)
	for square := uint64(k); n > 0; n, square = n/2, square*square {
		if n%2 == 1 {
			power *= square
		}
	}
	return power
}

// hintOf mixes a hash, so that the bits which are kept are no linear function of the text.
func hintOf(sum uint64) uint32 { return uint32((sum ^ sum>>32) * mix1 >> (64 - hintBits)) }
