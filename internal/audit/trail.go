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

// A Trail writes the records of one request. It writes nothing until a record is added.
type Trail struct {
	// Request is the first record. The caller may change it until it is written.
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

// ID returns the ID that the request's records share.
func (t *Trail) ID() string { return t.Request.Request }

// Summary returns the request's tool and command, with any values hidden.
func (t *Trail) Summary() string {
	return redact.Scrub(strings.TrimSpace(t.Request.Tool+" "+t.Request.Command), t.log.stored)
}

// Add appends records. It first writes the request's own record, if that is not in the log yet.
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

// A Recorder is the part of a Trail that a proxy may use.
type Recorder interface {
	Record(event Event, detail string)
}

// Record logs an event that has already happened, so it ignores a failure to write.
func (t *Trail) Record(event Event, detail string) { _ = t.Add(Record{Event: event, Detail: detail}) }

// Logged reports whether the request is in the log.
func (t *Trail) Logged() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.logged
}

// NoteCall logs, in one record, a tool call that needed no prompt.
func (t *Trail) NoteCall(why string) error {
	call := t.Request
	call.Event, call.Verdict, call.Detail = Call, Allowed, why
	return t.log.Note(call)
}

// End marks that the log already says why the request failed, so that Fail adds nothing.
func (t *Trail) End() { t.ended = true }

// Fail logs why the request failed, unless End or Fail has been called.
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

// Clip is like the function [Clip], but first hides the stored values, which cannot be recognised after they are cut.
func (l *Log) Clip(text string, limit int) string {
	if len(text) > limit {
		text = redact.Scrub(text[:min(len(text), MaxClipped)], l.stored)
	}
	return Clip(text, limit)
}

// Clip shortens text to limit characters for the log. Text that is this long is never shown or run.
// It drops a word that the cut would split, because part of a key cannot be recognised and hidden.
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
