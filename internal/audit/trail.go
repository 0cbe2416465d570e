package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"

	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
)

// A Trail is the records of one request. It writes nothing until it is added to.
type Trail struct {
	// Request is its first record, which may be filled in until then.
	Request Record

	log           *Log
	mu            sync.Mutex
	logged, ended bool
}

// Begin starts the trail of a request.
func (l *Log) Begin(request Record) *Trail {
	request.Event = Request
	request.Request = strings.ToLower(rand.Text()[:10])
	return &Trail{Request: request, log: l}
}

// ID is what the request's records have in common.
func (t *Trail) ID() string { return t.Request.Request }

// Summary says what was asked for.
func (t *Trail) Summary() string {
	return redact.Scrub(strings.TrimSpace(t.Request.Tool+" "+t.Request.Command), t.log.stored)
}

// Add appends records, after the request's own if that is not in the log yet.
func (t *Trail) Add(records ...Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []Record
	if !t.logged {
		all = append(all, t.Request)
	}
	for _, r := range records {
		r.Request = t.ID()
		all = append(all, r)
	}
	err := t.log.Append(all...)
	t.logged = t.logged || err == nil
	return err
}

// A Recorder is a Trail, for a proxy that may only add to it.
type Recorder interface {
	Record(event Event, detail string)
}

// Record adds what has happened either way, so a failure stops nothing.
func (t *Trail) Record(event Event, detail string) { _ = t.Add(Record{Event: event, Detail: detail}) }

// Logged reports whether the request is in the log.
func (t *Trail) Logged() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.logged
}

// NoteCall records, in one line, a tool call that nobody was asked about.
func (t *Trail) NoteCall(why string) error {
	call := t.Request
	call.Event, call.Verdict, call.Detail = Call, Allowed, why
	return t.log.Note(call)
}

// End says that the log already tells why the request came to nothing.
func (t *Trail) End() { t.ended = true }

// Fail records why the request came to nothing, unless the log tells already.
func (t *Trail) Fail(err error) {
	if t.ended {
		return
	}
	t.End()
	failure := Record{Event: Verdict, Verdict: Refused, Detail: t.log.Clip(err.Error(), 1000)}
	if errors.Is(err, context.Canceled) {
		failure = Record{Event: Verdict, Verdict: Cancelled}
	}
	_ = t.Add(failure) // nothing was released, and err is the one to report
}

// MaxClipped is how much of a text [Log.Clip] looks at.
const MaxClipped = 24 << 10

// Clip is the function [Clip], but first hides the stored values, which could not be recognised once they were cut.
func (l *Log) Clip(text string, limit int) string {
	if len(text) > limit {
		text = redact.Scrub(text[:min(len(text), MaxClipped)], l.stored)
	}
	return Clip(text, limit)
}

// Clip bounds text for the log. Text that is this long is never shown or run. It
// leaves out a word that the cut would split, as part of a key cannot be recognised.
func Clip(text string, limit int) string {
	const longestKey = 256
	for at := range text {
		limit--
		if limit >= 0 {
			continue
		}
		word := at
		for word > 0 && (keyshape.IsAlphanumeric(text[word-1]) || strings.IndexByte("_-.+/", text[word-1]) >= 0) {
			word--
		}
		if word == 0 || at-word > longestKey {
			word = at
		}
		return text[:word] + "…"
	}
	return text
}
