package redact

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"keygrant/internal/redact/keyshape"
)

// With fingerprints, the amount held back must depend only on the output. Otherwise the timing would confirm a guess.
const (
	// streamWindow is how many bytes are held back while output flows. inPlaceWindow is the same for an InPlace writer.
	streamWindow  = 8 << 10
	inPlaceWindow = 512
	// WordWait is how long an unfinished word is held back once output has paused.
	WordWait = 500 * time.Millisecond
)

// A Unit is how much unfinished text a Writer holds back. Each Unit includes the ones before it.
type Unit int

// The units that a Writer can hold back.
const (
	LongWord Unit = iota
	AnyWord
	Line
)

// UnitOf returns the smallest Unit that holds back every prefix of a single-line value.
func UnitOf(value string) Unit {
	for i := range len(value) {
		if !continuesWord(value[i]) || i == 0 && !keyshape.IsAlphanumeric(value[i]) {
			return Line
		}
	}
	return AnyWord
}

func (w *Writer) window() int {
	switch {
	case len(w.set.others) == 0:
		return 0
	case w.inPlace:
		return inPlaceWindow
	}
	return streamWindow
}

// limit returns how much of the buffer may be written. The result does not depend on the values.
func (w *Writer) limit(x *index, mode flushMode) int {
	switch {
	case mode == flowing:
		inDump := w.view.raw(w.dumps.tail(len(w.view.text)))
		return min(w.fromEnd(max(x.reach, w.window())), len(w.buf)-x.reach, inDump)
	case mode == paused && w.Unit == Line:
		return max(bytes.LastIndexByte(w.buf, '\n')+1, len(w.buf)-streamWindow)
	case mode == paused && w.window() > 0:
		return w.unfinishedWord()
	}
	return len(w.buf)
}

// fromEnd returns the offset in the buffer of the last n visible bytes.
func (w *Writer) fromEnd(n int) int {
	return max(w.view.raw(max(0, len(w.view.text)-n)), len(w.buf)-maxHeld)
}

// unfinishedWord returns where the buffer's last word begins, if it is long enough to be worth holding back.
func (w *Writer) unfinishedWord() int {
	start := len(w.buf)
	for floor := max(w.sent, len(w.buf)-streamWindow); start > floor && continuesWord(w.buf[start-1]); {
		start--
	}
	for start < len(w.buf) && !keyshape.IsAlphanumeric(w.buf[start]) { // such as a row of dots
		start++
	}
	shown := runLength - 1 // a person may be waiting for a prompt
	if w.set.WellKnownKeys || w.set.breaker != nil {
		shown = maxShown
	}
	if len(w.buf)-start <= shown && w.Unit == LongWord {
		return len(w.buf)
	}
	return start
}

func continuesWord(c byte) bool {
	return ' ' < c && c <= '~' && strings.IndexByte(`"'()[]{}<>,;`, c) < 0
}

// unfinished returns the prefix of a held value that the output ends in, if any. It finds none in a reply, where the
// prefix could be a guess and holding it back would confirm it.
func (w *Writer) unfinished(x *index, mode flushMode) (span, bool) {
	if slices.Contains([]flushMode{flowing, echoed, closed}, mode) || w.set.breaker != nil {
		return span{}, false
	}
	return x.unfinished(w.view.text)
}

// context returns how many written bytes to keep, so that a match that started in them can still be recognised.
func (w *Writer) context() int {
	longest := w.set.longestWhole()
	if len(w.dumps[0].lines)+len(w.dumps[1].lines) > 0 {
		return dumpGrowth * max(longest, 3*runLength)
	}
	return lookBack + longest + longest/8 // with room for line breaks
}

// HoldsFor returns how much longer w waits for the rest of an unfinished word, or 0 if it has none.
func (w *Writer) HoldsFor() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sent == len(w.buf) {
		return 0
	}
	return max(0, WordWait-time.Since(w.lastWrite))
}

// TakeUnsent removes and returns the unmasked bytes that w is holding back. Another Writer can then continue a stream that
// may be in the middle of a value. It returns nil if nothing has been written for the duration quiet.
func (w *Writer) TakeUnsent(quiet time.Duration) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastWrite) >= quiet {
		return nil
	}
	unsent := bytes.Clone(w.buf[w.sent:])
	w.buf = w.buf[:w.sent]
	return unsent
}
