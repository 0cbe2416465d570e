package redact

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	// A run is runLength consecutive bytes of a form. It is the shortest piece of a long form that is masked.
	runLength = 16
	// runStride is the widest step at which every run holds an 8-byte window.
	runStride = runLength - 8 + 1
	// A sparse form has every run of its first denseBytes indexed, and then one in
	// sparseStep. The encodings of a large value would otherwise take most of the memory.
	denseBytes = 256
	sparseStep = 48
)

// A runTable finds any runLength bytes of the long forms.
type runTable struct {
	forms   []*form
	windows bloomFilter // every 8 bytes of every run
	hashes  bloomFilter // every run
	slots   []slot      // every distinct run, by open addressing
	// everyByte turns off the windows filter. The search is then slower, but a near miss takes no longer than other text.
	everyByte bool
	// isASCII is set if every form is.
	isASCII bool
}

// A slot locates a run. Its form counts from 1, so the zero slot is empty.
type slot struct{ form, offset int32 }

// runs yields the offset of each run that is to be indexed.
func (f *form) runs() iter.Seq[int] {
	return func(yield func(int) bool) {
		for at, step := 0, 1; at+runLength <= len(f.text); at += step {
			if f.sparse && at >= denseBytes {
				step = sparseStep
			}
			if !f.isPublic(at, at+runLength) && !yield(at) {
				return
			}
		}
	}
}

func newRunTable(forms []*form) runTable {
	runs, windows := 0, 0
	for _, f := range forms {
		previous := -runStride
		for at := range f.runs() {
			runs++
			windows += min(runStride, at-previous)
			previous = at
		}
	}
	if runs == 0 {
		return runTable{}
	}
	t := runTable{forms: forms, windows: newBloomFilter(windows), hashes: newBloomFilter(runs), slots: make([]slot, runs+runs/4+1)}
	t.isASCII = !slices.ContainsFunc(forms, func(f *form) bool { return !isASCII(f.text) })
	for i, f := range forms {
		window := 0
		for at := range f.runs() {
			for window = max(window, at); window < at+runStride; window++ {
				t.windows.add(binary.LittleEndian.Uint64(f.text[window:]))
			}
			run := (*[runLength]byte)(f.text[at:])
			if s := t.slot(run); s.form == 0 {
				*s = slot{form: int32(i + 1), offset: int32(at)}
				t.hashes.add(hashRun(run))
			}
		}
	}
	return t
}

// runSeed randomises the hash, so that the time spent on false positives reveals nothing about the runs.
var runSeed = rand.Uint64() //nolint:gosec // this generator is ChaCha8, seeded by the system

func hashRun(run *[runLength]byte) uint64 {
	return bits.RotateLeft64((binary.LittleEndian.Uint64(run[:8])^runSeed)*mix2, 29) + binary.LittleEndian.Uint64(run[8:])
}

// slot returns the slot that holds run, or the empty one where it belongs.
func (t *runTable) slot(run *[runLength]byte) *slot {
	for i := hashRun(run) * mix1 >> 32 * uint64(len(t.slots)) >> 32; ; i++ {
		s := &t.slots[i%uint64(len(t.slots))]
		if s.form == 0 || [runLength]byte(t.forms[s.form-1].text[s.offset:]) == *run {
			return s
		}
	}
}

// find appends every run in text, extended in both directions as far as its form matches. It extends backwards by at most
// reach bytes, which keeps the time linear on repetitive text.
func (t *runTable) find(spans []span, text []byte, reach int) []span {
	if t.slots == nil {
		return spans
	}
	// from is the first start that has not been ruled out.
	for from := 0; from+runLength <= len(text); {
		window := from + runStride - 1
		if !t.everyByte {
			window = t.windows.nextRun(text, window)
		} else if t.isASCII {
			window = nextASCII(text, window, runStride)
		}
		from = window + 1
		for at := window - runStride + 1; at <= window && at+runLength <= len(text); at++ {
			run := (*[runLength]byte)(text[at:])
			if !t.hashes.has(hashRun(run)) {
				continue
			}
			s := t.slot(run)
			if s.form == 0 {
				continue
			}
			f := t.forms[s.form-1]
			floor := max(0, at-reach)
			start, begins := f.matchLeft(text, at, int(s.offset), floor)
			end, complete := f.matchRight(text, at+runLength, int(s.offset)+runLength)
			left, right := !begins && start > floor, !complete && end < len(text)
			for f.wraps && isLineEnd(text[end-1]) {
				end--
			}
			match := span{start: start, end: end, form: f, complete: complete, partial: !begins || !complete}
			if left || right {
				spans = appendPartial(spans, text, match, at-int(s.offset), left, right)
			} else {
				spans = append(spans, match)
			}
			from = end - runLength + 1
			break
		}
	}
	return spans
}
