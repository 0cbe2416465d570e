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
	built *fingerprintTable
	// pending are hashed on first use: many commands print nothing.
	pending []Secret
	// added has the digest of each value, so that no value is encoded twice.
	added map[digest]bool
	// file is set if they come from a home's file.
	file *fileState
}

// NewFingerprints returns the fingerprints of secrets, under a new key. They stay in memory.
func NewFingerprints(secrets []Secret) *Fingerprints {
	f := &Fingerprints{built: &fingerprintTable{}}
	f.Add(secrets)
	return f
}

// Add adds secrets to f. Writers that are already open mask them too. Do not call it on a home's fingerprints.
func (f *Fingerprints) Add(secrets []Secret) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range secrets {
		if f.added == nil {
			f.added, f.built = map[digest]bool{}, newFingerprintTable()
		}
		if sum := f.built.digest(s.Value); !f.added[sum] {
			f.added[sum] = true
			f.pending = append(f.pending, s)
		}
	}
}

func newFingerprintTable() *fingerprintTable { return &fingerprintTable{key: rand.Text()} }

func (f *Fingerprints) table() *fingerprintTable {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.reload() // after an error, keep masking with the last good table
	if f.pending != nil {
		var added []KnownValue
		for _, s := range f.pending {
			added = append(added, KnownValue{Name: s.Name, Value: s.Value})
		}
		all := slices.Repeat([]bool{true}, len(f.built.values))
		f.built, f.pending = f.built.update(all, added, isMaskedAnywhere), nil
	}
	return f.built
}

func isMaskedAnywhere(p part) bool { return p.rule == anywhere }

// A Match is a whole value, or a whole secret field of one, within a text.
type Match struct {
	Name       string
	Start, End int
	// Stored is false for a secret that import left in a file.
	Stored bool
}

// Find returns the matches in text, in order. Overlapping matches are merged. A match can span line breaks, as base64 does.
func (f *Fingerprints) Find(text []byte) (matches []Match) {
	spans := f.table().find(nil, text)
	slices.SortStableFunc(spans, compareSpans)
	for _, s := range spans {
		if last := len(matches) - 1; last >= 0 && s.start < matches[last].End {
			matches[last].End = max(matches[last].End, s.end)
			matches[last].Stored = matches[last].Stored || !s.form.owner.unstored
			continue
		}
		matches = append(matches, Match{Name: s.form.owner.names[0], Start: s.start, End: s.end, Stored: !s.form.owner.unstored})
	}
	return matches
}

// Covers reports, for each stored secret's name, whether all its values have fingerprints. A value that is easy to guess
// has none. A name is absent until keygrant has seen its value.
func (f *Fingerprints) Covers() map[string]bool {
	t := f.table()
	hasFingerprint := make([]bool, len(t.values))
	for _, p := range t.prints {
		hasFingerprint[p.value] = true
	}
	covers := map[string]bool{}
	for i, v := range t.values {
		if others, seen := covers[v.Name]; !v.Unstored {
			covers[v.Name] = hasFingerprint[i] && (others || !seen)
		}
	}
	return covers
}
