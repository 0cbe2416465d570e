package redact

import (
	"bytes"
	"cmp"
	"runtime"
	"runtime/debug"
	"slices"
)

// A span is a range of the stream that matches a form.
type span struct {
	start, end int
	form       *form
	complete   bool // it reaches the end of the form
	undecided  bool // whether it is masked depends on what comes next
	partial    bool // it is a run, and not all of the form
}

// compareSpans orders spans by start. At the same start, longer spans come first, and then whole matches before partial ones.
func compareSpans(a, b span) int {
	order := cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	switch {
	case order != 0 || a.partial == b.partial:
		return order
	case a.partial:
		return 1
	}
	return -1
}

// An index finds the forms of all secrets in a buffer.
type index struct {
	runs runTable
	// literals has one table for each range of lengths, because a table's shortest form limits its stride.
	literals [3]literalTable
	// weak holds the forms that are masked only in some contexts, by their text.
	weak map[string]*form
	// sorted holds the forms by their text, to tell whether output that pauses has stopped inside one.
	sorted []*form
	// reach is how many bytes can pass between the start of a match and the
	// point where it is recognised.
	reach int
}

func newIndex(secrets Held) *index {
	var forms []*form
	for _, secret := range secrets {
		forms = append(forms, formsOf(secret)...)
		if len(secret.Value) > largeValue {
			runtime.GC() // otherwise the parser's garbage would double peak memory
		}
	}
	return buildIndex(forms, func(*form) bool { return true })
}

// buildIndex indexes the runs of all forms, and whole occurrences of the short forms for which wanted is true.
func buildIndex(forms []*form, wanted func(*form) bool) *index {
	// When one value contains another, their shared bytes belong to the shorter.
	slices.SortStableFunc(forms, func(a, b *form) int { return cmp.Compare(len(a.text), len(b.text)) })

	x := &index{weak: map[string]*form{}}
	var long []*form
	var literals [len(x.literals)][]*form
	extra := 0
	for _, f := range forms {
		if len(f.text) >= runLength && f.rule == anywhere {
			long = append(long, f)
		}
		if n := f.minContiguous(); wanted(f) && (n < runLength || f.rule != anywhere) {
			size := min(n/4, len(literals)-1)
			literals[size] = append(literals[size], f)
		}
		if f.rule != anywhere {
			x.weak[string(f.text)] = f
			extra = max(extra, len(f.text))
		}
		if f.sparse && len(f.text) > denseBytes {
			extra = max(extra, 2*sparseStep)
		}
		extra = max(extra, f.longestPublic())
	}
	for i := range literals {
		x.literals[i] = newLiteralTable(literals[i])
	}
	if len(forms) > manyLiterals {
		debug.FreeOSMemory() // the run table is one large block, so it cannot reuse the parser's freed memory
	}
	x.runs = newRunTable(long)
	x.reach = 3*runLength + extra
	x.sorted = forms
	slices.SortStableFunc(x.sorted, func(a, b *form) int { return bytes.Compare(a.text, b.text) })
	return x
}

// find appends the matches in text to spans, in no particular order. If final, nothing will follow text.
func (x *index) find(spans []span, text []byte, final bool) []span {
	spans = x.findBy(spans, text, func(f *form, start, end int) verdict { return f.classify(text, start, end, final) })
	return findBasic(spans, text, x.weak, final)
}

// findUnconditional is like find, for only the forms that are masked in any context.
func (x *index) findUnconditional(spans []span, text []byte) []span {
	return x.findBy(spans, text, func(f *form, _, _ int) verdict {
		if f.rule == anywhere {
			return secret
		}
		return harmless
	})
}

func (x *index) findBy(spans []span, text []byte, classify func(f *form, start, end int) verdict) []span {
	spans = x.runs.find(spans, text, x.reach)
	for i := range x.literals {
		spans = x.literals[i].find(spans, text, classify)
	}
	return spans
}

// unfinished returns the longest suffix of text that is a prefix of a form, if it is longer than maxShown.
func (x *index) unfinished(text []byte) (span, bool) {
	for at := max(0, len(text)-x.reach); at+maxShown < len(text); at++ {
		head := text[at : at+maxShown+1]
		i, _ := slices.BinarySearchFunc(x.sorted, head, func(f *form, head []byte) int { return bytes.Compare(f.text, head) })
		for ; i < len(x.sorted) && bytes.HasPrefix(x.sorted[i].text, head); i++ {
			f := x.sorted[i]
			end, complete := f.matchRight(text, at, 0)
			if end == len(text) && !complete && f.classify(text, at, end, false) != harmless {
				return span{start: at, end: end, form: f}, true
			}
		}
	}
	return span{}, false
}
