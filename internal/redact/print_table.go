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
	// hintBits is how much is kept of a form's rolling hash. That hash is linear, so the
	// whole hashes of a few forms would be equations that give the value away.
	hintBits = 20
)

// A digest is a truncated HMAC-SHA-256. It alone decides a match.
type digest [12]byte

// A fingerprint is what is kept of one form. Its hint spares the search nearly every digest.
type fingerprint struct {
	hint uint32
	// layout and value are indexes into its table.
	layout, value uint32
	digest        digest
}

// A Printed is a value that has fingerprints, or is to get them.
type Printed struct {
	Name string
	// Source says where it came from, in the words of whoever keeps the file.
	Source string
	// IsLeft is set for a secret that is not stored, and was left in a file.
	IsLeft bool
	// Value is nil once it has its fingerprints.
	Value []byte
}

// A printTable is the fingerprints at one time. Nothing changes it.
type printTable struct {
	key    string
	values []Printed
	// prints are sorted by hint, and layouts by word.
	prints  []fingerprint
	layouts []layout

	once     sync.Once
	prepared *printIndex
}

func (t *printTable) digest(text []byte) digest {
	mac := hmac.New(sha256.New, []byte(t.key))
	mac.Write(text)
	return digest(mac.Sum(nil))
}

// base is derived, so that whoever writes a key into the file cannot choose a weak one.
func (t *printTable) base() hashKey {
	seed := t.digest(nil)
	return hashKey(binary.LittleEndian.Uint64(seed[:])&^7 | 3)
}

// edited returns a table with the values of t that stay, and with the wanted parts of the added ones.
func (t *printTable) edited(stays []bool, added []Printed, wanted func(part) bool) *printTable {
	next := &printTable{key: t.key}
	moved := map[uint32]uint32{}
	for i, v := range t.values {
		if i < len(stays) && stays[i] {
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
		for _, f := range spellings(Secret{Value: v.Value}, parts) {
			if joined.loadJoined(f.text); len(joined.text) >= minWhole {
				p := fingerprint{hint: hintOf(base.sum(joined.text)), value: uint32(len(next.values)), digest: t.digest(joined.text)}
				next.prints, layouts = append(next.prints, p), append(layouts, layoutOf(joined.text))
			}
		}
		v.Value = nil
		next.values = append(next.values, v)
	}
	next.arrange(layouts)
	return next
}

// arrange lists each layout once, and sorts the table. layouts has that of each fingerprint.
func (t *printTable) arrange(layouts []layout) {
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

// confirm returns the value that text is a form of, or nil. Of several it prefers a stored one, and then the latest.
func (t *printTable) confirm(text []byte, hint uint32) (found *Printed) {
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
		if v := &t.values[p.value]; p.digest == sum && (found == nil || !v.IsLeft) {
			found = v
		}
	}
	return found
}

// A printIndex is what a search needs of a table, and is quicker to work out than to store.
type printIndex struct {
	base hashKey
	// hints has the hint of each fingerprint. sized has it with the form's length, and dismisses most of the false matches.
	hints, sized hintSet
	// byTraits has the layouts that a word with those traits can hold, sorted by word.
	byTraits [allTraits + 1][]candidate
	// longest is the length of the longest form, and margin the most that one has on a side of its word.
	longest, margin int
	// searchesBinary is set if a form is not ASCII, or is too short to be found among the stretches that are.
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

func (t *printTable) index() *printIndex {
	t.once.Do(func() {
		x := &printIndex{base: t.base()}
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
