package redact

import (
	"crypto/rand"
	"slices"
	"sync"
)

// Fingerprints recognise values that the writer of a text does not hold, and so could be
// guessing at. They match only a whole value or a whole secret field, in any usual encoding.
//
// They keep a keyed digest and the layout of each whole form, and nothing of a part of it.
// So neither the result nor the time taken can show that a guess was close. A short or
// everyday value is left out, since every guess at it could be tried.
//
// They are safe for concurrent use.
type Fingerprints struct {
	mu    sync.Mutex
	built *printTable
	// pending are hashed on first use: many commands print nothing.
	pending []Secret
	// added has the digest of each value, which saves spelling it again.
	added map[digest]bool
	// file is set for those of a home.
	file *printFile
}

// NewFingerprints returns the fingerprints of secrets, under a new key. They stay in memory.
func NewFingerprints(secrets []Secret) *Fingerprints {
	f := &Fingerprints{built: &printTable{}}
	f.Add(secrets)
	return f
}

// Add has f recognise more secrets, in the streams that are already open too. It is not for those of a home.
func (f *Fingerprints) Add(secrets []Secret) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range secrets {
		if f.added == nil {
			f.added, f.built = map[digest]bool{}, newPrintTable()
		}
		if sum := f.built.digest(s.Value); !f.added[sum] {
			f.added[sum] = true
			f.pending = append(f.pending, s)
		}
	}
}

func newPrintTable() *printTable { return &printTable{key: rand.Text()} }

func (f *Fingerprints) table() *printTable {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.reload() // the last good table is the most that can be masked
	if f.pending != nil {
		var added []Printed
		for _, s := range f.pending {
			added = append(added, Printed{Name: s.Name, Value: s.Value})
		}
		all := slices.Repeat([]bool{true}, len(f.built.values))
		f.built, f.pending = f.built.edited(all, added, isUncommon), nil
	}
	return f.built
}

func isUncommon(p part) bool { return p.rule == anywhere }

// A Match is a whole value, or a whole secret field of one, within a text.
type Match struct {
	Name       string
	Start, End int
	// Stored is false for a secret that import left in a file.
	Stored bool
}

// Find returns the matches in text, in order. None overlaps another: those that do are joined.
// A match can span line ends, as base64 does.
func (f *Fingerprints) Find(text []byte) (matches []Match) {
	spans := f.table().find(nil, text)
	slices.SortStableFunc(spans, inOrder)
	for _, s := range spans {
		if last := len(matches) - 1; last >= 0 && s.start < matches[last].End {
			matches[last].End = max(matches[last].End, s.end)
			matches[last].Stored = matches[last].Stored || !s.form.owner.isLeft
			continue
		}
		matches = append(matches, Match{Name: s.form.owner.names[0], Start: s.start, End: s.end, Stored: !s.form.owner.isLeft})
	}
	return matches
}

// Covers returns, for the name of each stored value, whether every value of that name has a fingerprint.
// One that is too easy to guess has none, and a name is absent until its value has been seen.
func (f *Fingerprints) Covers() map[string]bool {
	t := f.table()
	hasPrint := make([]bool, len(t.values))
	for _, p := range t.prints {
		hasPrint[p.value] = true
	}
	covers := map[string]bool{}
	for i, v := range t.values {
		if others, seen := covers[v.Name]; !v.IsLeft {
			covers[v.Name] = hasPrint[i] && (others || !seen)
		}
	}
	return covers
}
