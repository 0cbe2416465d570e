// Package redact masks secret values in a stream of bytes.
//
// Build a [Set] and write the stream through [Set.Writer]. A value, or a secret field of it,
// is replaced by [NAME:REDACTED]. Every other byte passes unchanged. A mask tells its reader
// that the text was right, so what counts as a match depends on who wrote the text:
//
//   - A value that the writer holds is [Held]. It matches whole, in a common encoding or a
//     dump, broken by colour codes, or as a run of 16 or more of its bytes. A short one matches
//     only as a whole word, and an everyday word only where it stands as a credential.
//   - Any other value is known by its [Fingerprints], and matches only whole.
//   - A host or a server holds a value, and repeats what others send it. See [NewReplySet].
//
// [Scrub] is for keygrant's own messages and log.
//
// The cost per byte does not depend on the number of held secrets. A match is long
// enough to cover a whole window at a fixed stride, so only those windows are
// hashed, and a small filter dismisses nearly all of them.
package redact

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// A Secret is a value to mask and the name that its marker shows.
type Secret struct {
	Name  string
	Value []byte
	// Variables are the other names that a command knows it by.
	Variables []string
}

// Held lists values that the writer of a text already has. Parts of them are masked too. Never add any other value: the
// writer could then guess it one byte at a time.
type Held []Secret

// A Set says what to mask in the output of one writer. It is safe for concurrent use.
type Set struct {
	// WellKnownKeys also masks keys of a well-known format, such as ghp_…. Set it before the first use.
	WellKnownKeys bool

	held Held
	// index is built on first use: many commands print nothing.
	index   func() *index
	others  []*Fingerprints
	breaker *breaker
	watch   func([]byte)
	// margins is set for a reply that is one range of a longer body.
	margins Margins
	// isStarting is set for a server's log. See ForLog.
	isStarting func() bool
}

// NewSet returns a Set that masks the held values, whole or in part, and the other values only whole.
func NewSet(held Held, others ...*Fingerprints) *Set {
	return &Set{held: held, index: sync.OnceValue(func() *index { return newIndex(held) }), others: others}
}

// ForModel returns a copy of s for output that a model reads. The copy also masks every stored value and well-known key.
func (s *Set) ForModel(stored *Fingerprints) *Set {
	with := *s
	// The last match names the marker, and s.others has the names that the command knows.
	with.WellKnownKeys, with.others = true, append([]*Fingerprints{stored}, s.others...)
	return &with
}

// With returns a Set that also masks more held values.
func (s *Set) With(more Held) *Set {
	with := NewSet(slices.Concat(s.held, more), s.others...)
	with.WellKnownKeys = s.WellKnownKeys
	return with
}

// Watched returns a copy of s whose writers pass their unmasked input to watch, in overlapping pieces. It returns nil if s is nil.
func (s *Set) Watched(watch func(unmasked []byte)) *Set {
	if s == nil {
		return nil
	}
	watched := *s
	watched.watch = watch
	if earlier := s.watch; earlier != nil {
		watched.watch = func(unmasked []byte) {
			earlier(unmasked)
			watch(unmasked)
		}
	}
	return &watched
}

// String returns text with the values masked.
func (s *Set) String(text string) string { return s.After("", text) }

// After is like String, for a text that follows context. The context decides whether an everyday word counts as a credential.
func (s *Set) After(context, text string) string {
	var out strings.Builder
	w := s.Writer(&out)
	w.noTimer = true
	w.buf = []byte(context)
	w.sent = len(context)
	_, _ = w.Write([]byte(text)) // Close returns the same error
	if w.Close() != nil {
		return unknownValue.owner.marker
	}
	return out.String()
}

// Finds reports whether text, or a piece of it, could be masked in some context.
// It is much quicker than String.
func (s *Set) Finds(text []byte) bool {
	var shown view
	if shown.load(text) && s.Finds(bytes.ReplaceAll(shown.text, []byte{escape}, nil)) {
		return true
	}
	x := s.index()
	search := func(text []byte) []span {
		spans := x.findBy(nil, text, func(*form, int, int) verdict { return secret })
		return s.findWhole(findBasic(spans, text, x.weak, true), text)
	}
	var dumped dumps
	dumped.load(text)
	return len(dumped.find(search(text), search)) > 0 || s.WellKnownKeys && findKeys(nil, string(text)) != nil
}

func (s *Set) findWhole(spans []span, text []byte) []span {
	for _, f := range s.others {
		spans = f.table().find(spans, text)
	}
	return spans
}

// longestWhole returns the length of the longest form that has a fingerprint.
func (s *Set) longestWhole() (longest int) {
	for _, f := range s.others {
		if t := f.table(); len(t.layouts) > 0 {
			longest = max(longest, t.index().longest)
		}
	}
	return longest
}
