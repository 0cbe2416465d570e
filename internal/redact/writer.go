package redact

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
	"time"
	"unsafe"

	"keygrant/internal/redact/keyshape"
)

const (
	// maxShown is how many leading bytes of a value can show when output pauses inside it. A lower limit would delay prompts
	// that happen to end in the same letters.
	maxShown = 3
	// pause is how long the end of the output is held back, in case more follows.
	pause = 15 * time.Millisecond
	// maxDelay is when output that trickles in without a pause is shown anyway.
	maxDelay = 60 * time.Millisecond
	// chunk is how much is scanned at once; it stays in the processor's cache.
	chunk = 128 << 10
	// maxHeld bounds the bytes held back when they are nearly all colour codes.
	maxHeld = 16 << 10
)

// A flushMode says how much of the end of the buffer to hold back.
type flushMode int

const (
	flowing flushMode = iota // more is coming: hold all that could start a match
	paused                   // hold only the beginning of a held value, and an unfinished word
	stalled                  // hold only the beginning of a held value
	echoed                   // hold nothing, as a person has just typed it
	closed                   // hold nothing
	aborted                  // hold nothing, and mask the beginning of a value
)

// A Writer masks what is written to it. It holds back the last few bytes until
// more arrive, the output pauses, or it is closed.
type Writer struct {
	// Unit is how much unfinished text is held back when the output pauses.
	Unit Unit

	set     *Set
	dst     io.Writer
	noTimer bool // never treat a gap between writes as a pause
	inPlace bool // write as many bytes as are hidden

	mu        sync.Mutex
	buf       []byte // buf[:sent] has been written, and is kept as context
	sent      int
	dropped   int64  // mode much of the stream came before buf
	startup   int64  // how much of the stream came while the server was starting
	maskedTo  int    // where the last masked text ends in buf
	pending   span   // the match whose marker is yet to be written, if any
	coloured  bool   // the masked text held a colour code
	typed     []byte // the latest keys, if the stream is a terminal's
	padding   padding
	lastWrite time.Time
	heldSince time.Time
	timer     *time.Timer
	err       error
	report    Report

	view  view
	dumps dumps
	spans []span
	out   []byte
}

// Writer returns a Writer that sends the masked stream to dst. It must be closed.
func (s *Set) Writer(dst io.Writer) *Writer {
	return &Writer{set: s, dst: dst}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range slices.Chunk(p, chunk) {
		w.buf = append(w.buf, piece...)
		if w.set.isStarting != nil && w.set.isStarting() {
			w.startup = w.dropped + int64(len(w.buf))
		}
		if w.set.watch != nil {
			w.set.watch(w.buf[max(0, len(w.buf)-len(piece)-2*lookBack):])
		}
		if len(w.buf)-w.sent >= 2*w.window() { // or each small write would have the window searched again
			w.process(flowing)
		}
		if w.err != nil {
			return 0, w.err
		}
	}
	w.lastWrite = time.Now()
	if len(w.typed) > 0 && bytes.HasSuffix(w.typed, w.buf[w.sent:]) {
		w.process(echoed)
	}
	if w.timer == nil && !w.noTimer {
		w.heldSince = w.lastWrite
		w.timer = time.AfterFunc(pause, w.onPause)
	}
	return len(p), nil
}

// Typed records keys that a person sent to the program. Their echo is written without delay, but a match in it is still masked.
func (w *Writer) Typed(keys []byte) {
	// Do not wait for a blocked Write: Ctrl-C must still reach the program.
	if !w.mu.TryLock() {
		return
	}
	defer w.mu.Unlock()
	w.typed = append(w.typed[max(0, len(w.typed)-lookBack):], keys...)
	w.typed = w.typed[bytes.LastIndexAny(w.typed, "\r\n")+1:]
}

func (w *Writer) onPause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if left := pause - time.Since(w.lastWrite); left > 0 && time.Since(w.heldSince) < maxDelay {
		w.timer.Reset(left)
		return
	}
	w.timer = nil
	w.process(paused)
	if w.window() > 0 && w.sent < len(w.buf) {
		time.AfterFunc(WordWait, w.onStall)
	}
}

func (w *Writer) onStall() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastWrite) >= WordWait {
		w.process(stalled)
	}
}

// Close writes what was held back. It does not close the destination.
func (w *Writer) Close() error { return w.finish(closed) }

// Abort is like Close, for a stream that was cut off. If the stream ends inside a value, the part that arrived is masked.
func (w *Writer) Abort() error { return w.finish(aborted) }

func (w *Writer) finish(mode flushMode) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.process(mode)
	w.buf, w.sent, w.maskedTo = nil, 0, 0
	return w.err
}

// process masks and writes as much of the buffer as mode allows.
func (w *Writer) process(mode flushMode) {
	w.err = cmp.Or(w.err, w.set.Err())
	if len(w.buf) == 0 || w.err != nil {
		return
	}
	x := w.set.index()
	undecided := w.findSpans(x, mode)
	// Binary data shows a NUL near its start or near the match, so the rest is not searched.
	if w.dropped < chunk || len(w.spans) > 0 {
		w.report.Binary = w.report.Binary || bytes.IndexByte(w.buf, 0) >= 0
	}
	limit := min(w.limit(x, mode), max(undecided, len(w.buf)-maxHeld))
	if s, ok := w.unfinished(x, mode); ok && mode == aborted {
		w.spans = append(w.spans, w.view.rawSpan(s))
	} else if ok {
		limit = min(limit, max(w.view.raw(s.start), len(w.buf)-maxHeld))
	}
	w.send(limit, mode != flowing)

	drop := max(0, min(w.sent-w.context(), w.fromEnd(2*x.reach), len(w.buf)-2*x.reach))
	w.buf = w.buf[:copy(w.buf, w.buf[drop:])]
	w.sent -= drop
	w.dropped += int64(drop)
	w.maskedTo = max(0, w.maskedTo-drop)
}

// findSpans fills w.spans with the matches in the buffer. It returns the offset of the first match that needs more input to decide.
func (w *Writer) findSpans(x *index, mode flushMode) (undecided int) {
	final := mode >= closed
	w.spans = w.spans[:0]
	if w.view.load(w.buf) && w.set.breaker == nil {
		w.spans = x.findUnconditional(w.spans, w.buf) // a value can look like part of a colour code
	}
	raw := len(w.spans)
	w.spans = w.set.findWhole(x.find(w.spans, w.view.text, final), w.view.text)
	w.dumps.load(w.view.text)
	w.spans = w.dumps.find(w.spans, func(data []byte) []span { return w.set.findWhole(x.find(nil, data, true), data) })
	if w.set.WellKnownKeys {
		// A copy would cost a tenth of the time. Nothing keeps the text.
		text := unsafe.String(unsafe.SliceData(w.view.text), len(w.view.text))
		w.spans = findKeys(w.spans, text)
		if start := keyshape.Unfinished(text); start < len(text) && !final {
			w.spans = append(w.spans, span{start: start, end: len(text), undecided: true})
		}
	}
	undecided = len(w.buf)
	for i := raw; i < len(w.spans); i++ {
		// A value longer than the window may yet turn out whole.
		cutShort := w.spans[i].partial && w.spans[i].end >= len(w.view.text)-len("\r\n")
		mayContinue := mode == flowing || mode == paused && w.inPlace
		if cutShort && w.set.breaker != nil && mayContinue {
			w.spans[i].undecided = true
		}
		w.spans[i] = w.view.rawSpan(w.spans[i])
		if w.spans[i].undecided {
			undecided = min(undecided, w.spans[i].start)
		}
	}
	w.spans = slices.DeleteFunc(w.spans, func(s span) bool {
		return s.undecided || s.partial && w.set.margins.isCutOff(w.dropped+int64(s.start), w.dropped+int64(s.end))
	})
	return undecided
}

// send writes the buffer up to limit. Each group of overlapping matches that starts before limit becomes one marker. If
// settle is false, the marker of a match at the very end waits, as the match may continue.
func (w *Writer) send(limit int, settle bool) {
	slices.SortStableFunc(w.spans, compareSpans)
	w.out = w.out[:0]
	for _, s := range w.spans {
		if s.end <= w.sent {
			continue
		}
		if s.start >= limit && s.start >= w.sent {
			break
		}
		if s.partial && w.set.breaker != nil && w.dropped+int64(s.end) > w.startup {
			w.set.breaker.trip(s.form.owner.names[0])
			w.err = ErrPartial
			return
		}
		if s.start >= w.maskedTo {
			w.writeMarker()
			w.out = append(w.out, w.buf[w.sent:max(w.sent, s.start)]...)
			w.sent, w.pending = max(w.sent, s.start), s
			w.report.Binary = w.report.Binary || isInBinaryData(w.buf, s)
		} else if w.pending.form != nil && s.outranks(w.pending) {
			w.pending = s
		}
		w.coloured = w.coloured || bytes.IndexByte(w.buf[w.sent:s.end], escape) >= 0
		if w.inPlace {
			w.padding.add(w.buf[w.sent:s.end])
		}
		w.sent, w.maskedTo = s.end, s.end
	}
	if settle || w.sent < limit || w.padding.length > chunk {
		w.writeMarker()
	}
	rest := w.buf[w.sent:max(w.sent, limit)]
	w.sent += len(rest)
	if len(w.out) > 0 {
		w.out = append(w.out, rest...)
		rest = w.out
	}
	if len(rest) > 0 {
		_, w.err = w.dst.Write(rest)
	}
}

// outranks reports whether the marker should name s rather than the overlapping match other. Two values can start with the
// same bytes, so a complete match wins.
func (s span) outranks(other span) bool {
	return s.form.owner.names != nil && (s.complete || !other.complete)
}

// writeMarker appends the marker of the pending match, if there is one.
func (w *Writer) writeMarker() {
	marker := ""
	if w.pending.form != nil {
		marker = w.pending.form.owner.marker
		w.report.add(w.pending.form.owner)
	}
	switch {
	case w.inPlace:
		w.out = w.padding.fill(w.out, marker)
	case w.coloured: // the hidden code may have been the one that ended a colour
		w.out = append(w.out, marker+"\x1b[m"...)
	default:
		w.out = append(w.out, marker...)
	}
	w.pending, w.coloured, w.padding = span{}, false, padding{}
}
