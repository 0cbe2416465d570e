package redact

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A literalTable finds whole occurrences of forms that are too short for a
// runTable, or that a line break could cut into two pieces that are.
type literalTable struct {
	width, stride int
	windows       bloomFilter
	forms         []*form
	occurrences   []occurrence // sorted by key
}

// manyLiterals is the number of forms above which the table uses a stride of 1. That is slower, but takes less memory.
const manyLiterals = 5000

// An occurrence is the position of a window in a form.
type occurrence struct {
	key          uint64
	form, offset int32
}

func newLiteralTable(forms []*form) literalTable {
	if forms == nil {
		return literalTable{}
	}
	shortest := runLength
	for _, f := range forms {
		shortest = min(shortest, f.minContiguous())
	}
	t := literalTable{width: min(shortest, max(3, (shortest+1)/2)), forms: forms}
	t.stride = shortest - t.width + 1
	if len(forms) > manyLiterals {
		t.width, t.stride = min(shortest, 8), 1
	}
	t.windows = newBloomFilter(2 * len(forms) * t.stride)
	t.occurrences = make([]occurrence, 0, len(forms)*t.stride)
	for i, f := range forms {
		last := len(f.text) - t.width
		for at := 0; at <= last; at++ {
			// An occurrence has a sampled window at its start or, if it is
			// broken there, at its end.
			if at < t.stride || f.wraps && at > last-t.stride {
				key := t.key(f.text[at:])
				t.windows.add(key)
				t.occurrences = append(t.occurrences, occurrence{key, int32(i), int32(at)})
			}
		}
	}
	slices.SortFunc(t.occurrences, func(a, b occurrence) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.form, b.form)) })
	return t
}

func (t *literalTable) key(text []byte) uint64 {
	var window [8]byte
	copy(window[:t.width], text)
	return binary.LittleEndian.Uint64(window[:])
}

// find appends each whole occurrence of a form, unless classify says that it is harmless.
func (t *literalTable) find(spans []span, text []byte, classify func(f *form, start, end int) verdict) []span {
	if t.occurrences == nil {
		return spans
	}
	keep := ^uint64(0) >> (64 - 8*t.width)
	for at := 0; ; at += t.stride {
		at = t.windows.next(text, at, t.stride, keep)
		if at+t.width > len(text) {
			return spans
		}
		key := t.key(text[at:])
		i, _ := slices.BinarySearchFunc(t.occurrences, key, func(p occurrence, key uint64) int { return cmp.Compare(p.key, key) })
		for ; i < len(t.occurrences) && t.occurrences[i].key == key; i++ {
			f, offset := t.forms[t.occurrences[i].form], int(t.occurrences[i].offset)
			end, reachesEnd := f.matchRight(text, at+t.width, offset+t.width)
			start, reachesStart := f.matchLeft(text, at, offset, 0)
			if !reachesEnd || !reachesStart {
				continue
			}
			if v := classify(f, start, end); v != harmless {
				spans = append(spans, span{start: start, end: end, form: f, complete: true, undecided: v == undecided})
			}
		}
	}
}
