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
	// maxShown is how much of the start of a value can show when output pauses
	// inside it. Holding back less would stall prompts that end in those letters.
	maxShown = 3
	// pause is how long the end of the output waits for what may follow it.
	pause = 15 * time.Millisecond
	// maxDelay is when output that trickles in without a pause is shown anyway.
	maxDelay = 60 * time.Millisecond
	// chunk is how much is scanned at once; it stays in the processor's cache.
	chunk = 128 << 10
	// maxHeld bounds the bytes held back when they are nearly all colour codes.
	maxHeld = 16 << 10
)

// How much of the buffer's end to let through.
type ending int

const (
	flowing ending = iota // more is coming: hold all that could start a match
	paused                // hold only the beginning of a held value, and an unfinished word
	stalled               // hold only the beginning of a held value
	echoed                // hold nothing, as a person has just typed it
	closed                // hold nothing
	aborted               // hold nothing, and mask the beginning of a value
)

// A Writer masks what is written to it. It holds back the last few bytes until
// more arrive, the output pauses, or it is closed.
type Writer struct {
	// Unit is what a pause holds back while it is unfinished.
	Unit Unit

	set     *Set
	dst     io.Writer
	patient bool // never treat a gap between writes as a pause
	inPlace bool // write as many bytes as are hidden

	mu        sync.Mutex
	buf       []byte // buf[:sent] has been dealt with and is kept as context
	sent      int
	dropped   int64  // how much of the stream came before buf
	startup   int64  // how much of the stream came while its writer was starting
	maskedTo  int    // where the latest masked stretch ends in buf
	owed      span   // the match whose marker is yet to be written, if any
	coloured  bool   // that stretch hid a colour code
	typed     []byte // the latest keys, if the stream is a terminal's
	gap       gap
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
			w.advance(flowing)
		}
		if w.err != nil {
			return 0, w.err
		}
	}
	w.lastWrite = time.Now()
	if len(w.typed) > 0 && bytes.HasSuffix(w.typed, w.buf[w.sent:]) {
		w.advance(echoed)
	}
	if w.timer == nil && !w.patient {
		w.heldSince = w.lastWrite
		w.timer = time.AfterFunc(pause, w.onPause)
	}
	return len(p), nil
}

// Typed notes keys that a person has sent to the program. Their echo is not held back, though a match in it is still masked.
func (w *Writer) Typed(keys []byte) {
	// A write that waits for its reader must not keep Ctrl-C from the program.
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
	w.advance(paused)
	if w.window() > 0 && w.sent < len(w.buf) {
		time.AfterFunc(WordWait, w.onStall)
	}
}

func (w *Writer) onStall() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.lastWrite) >= WordWait {
		w.advance(stalled)
	}
}

// Close writes what was held back. It does not close the destination.
func (w *Writer) Close() error { return w.finish(closed) }

// Abort is Close for a stream that was cut off: if it stops inside a value, the
// part that arrived is masked however short.
func (w *Writer) Abort() error { return w.finish(aborted) }

func (w *Writer) finish(how ending) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(how)
	w.buf, w.sent, w.maskedTo = nil, 0, 0
	return w.err
}

// advance sends as much of the buffer as can be judged.
func (w *Writer) advance(how ending) {
	w.err = cmp.Or(w.err, w.set.Err())
	if len(w.buf) == 0 || w.err != nil {
		return
	}
	x := w.set.index()
	undecided := w.findSpans(x, how)
	// Binary data shows a NUL near its start or near the match, so the rest is not searched.
	if w.dropped < chunk || len(w.spans) > 0 {
		w.report.Binary = w.report.Binary || bytes.IndexByte(w.buf, 0) >= 0
	}
	limit := min(w.limit(x, how), max(undecided, len(w.buf)-maxHeld))
	if s, ok := w.unfinished(x, how); ok && how == aborted {
		w.spans = append(w.spans, w.view.rawSpan(s))
	} else if ok {
		limit = min(limit, max(w.view.raw(s.start), len(w.buf)-maxHeld))
	}
	w.send(limit, how != flowing)

	drop := max(0, min(w.sent-w.context(), w.fromEnd(2*x.reach), len(w.buf)-2*x.reach))
	w.buf = w.buf[:copy(w.buf, w.buf[drop:])]
	w.sent -= drop
	w.dropped += int64(drop)
	w.maskedTo = max(0, w.maskedTo-drop)
}

// findSpans lists the matches in the buffer, and returns where the first that is undecided begins.
func (w *Writer) findSpans(x *index, how ending) (undecided int) {
	final := how >= closed
	w.spans = w.spans[:0]
	if w.view.load(w.buf) && w.set.guard == nil {
		w.spans = x.findStrong(w.spans, w.buf) // a value can look like part of a colour code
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
		mayGoOn := how == flowing || how == paused && w.inPlace
		if cutShort && w.set.guard != nil && mayGoOn {
			w.spans[i].undecided = true
		}
		w.spans[i] = w.view.rawSpan(w.spans[i])
		if w.spans[i].undecided {
			undecided = min(undecided, w.spans[i].start)
		}
	}
	w.spans = slices.DeleteFunc(w.spans, func(s span) bool {
		return s.undecided || s.partial && w.set.margins.halve(w.dropped+int64(s.start), w.dropped+int64(s.end))
	})
	return undecided
}

// send writes the buffer up to limit, with one marker for each stretch of
// overlapping matches that begins before it.
func (w *Writer) send(limit int, settle bool) {
	slices.SortStableFunc(w.spans, inOrder)
	w.out = w.out[:0]
	for _, s := range w.spans {
		if s.end <= w.sent {
			continue
		}
		if s.start >= limit && s.start >= w.sent {
			break
		}
		if s.partial && w.set.guard != nil && w.dropped+int64(s.end) > w.startup {
			w.set.guard.trip(s.form.owner.names[0])
			w.err = ErrPartial
			return
		}
		if s.start >= w.maskedTo {
			w.payMarker()
			w.out = append(w.out, w.buf[w.sent:max(w.sent, s.start)]...)
			w.sent, w.owed = max(w.sent, s.start), s
			w.report.Binary = w.report.Binary || amidBinary(w.buf, s)
		} else if w.owed.form != nil && s.outranks(w.owed) {
			w.owed = s
		}
		w.coloured = w.coloured || bytes.IndexByte(w.buf[w.sent:s.end], escape) >= 0
		if w.inPlace {
			w.gap.add(w.buf[w.sent:s.end])
		}
		w.sent, w.maskedTo = s.end, s.end
	}
	if settle || w.sent < limit || w.gap.length > chunk {
		w.payMarker()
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

// outranks reports whether s is to name the marker of a match that it overlaps. Values can share a beginning: the one that goes on does.
func (s span) outranks(other span) bool {
	return s.form.owner.names != nil && (s.complete || !other.complete)
}

func (w *Writer) payMarker() {
	marker := ""
	if w.owed.form != nil {
		marker = w.owed.form.owner.marker
		w.report.add(w.owed.form.owner)
	}
	switch {
	case w.inPlace:
		w.out = w.gap.fill(w.out, marker)
	case w.coloured: // the hidden code may have been the one that ended a colour
		w.out = append(w.out, marker+"\x1b[m"...)
	default:
		w.out = append(w.out, marker...)
	}
	w.owed, w.coloured, w.gap = span{}, false, gap{}
}
