package audit

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Filter selects records. If it selects a request, it also selects that request's later records.
type Filter struct {
	Since                 time.Time
	Secret, Verdict, Text string
	// Last, if positive, keeps only that many of the newest.
	Last int
	// CaughtUp, if set, makes Select wait for new records until its context ends. It is called before each wait.
	CaughtUp func()
}

func (f Filter) matches(r Record) bool {
	isSecret := func(label string) bool { return label == f.Secret || strings.HasPrefix(label, f.Secret+" (") }
	if f.Secret != "" && !slices.ContainsFunc(r.Secrets, isSecret) {
		return false
	}
	return strings.Contains(r.Tool+" "+r.Command, f.Text) || strings.Contains(r.Dir, f.Text) || strings.Contains(r.Reason, f.Text)
}

// prefilter returns a quick test of a raw line, or nil. Each request that f selects has at least one line that passes it.
func (f Filter) prefilter() func(line []byte) bool {
	if !f.Since.IsZero() {
		second := []byte(f.Since.UTC().Format("2006-01-02T15:04:05"))
		return func(line []byte) bool { return bytes.Compare(rawField(line, "time"), second) >= 0 }
	}
	// JSON may escape other characters, and a space may lie between two fields.
	words := regexp.MustCompile(`[\w./:=-]+`).FindAll([]byte(cmp.Or(f.Verdict, f.Text, f.Secret)), -1)
	if words == nil {
		return nil
	}
	return func(line []byte) bool {
		return !slices.ContainsFunc(words, func(word []byte) bool { return !bytes.Contains(line, word) })
	}
}

// narrow returns where to start reading and which lines to decode. It never leaves out a record that f selects.
func (l *Log) narrow(f Filter) (from Position, isWanted lineFilter) {
	if f.Last > 0 && f.Secret+f.Verdict+f.Text == "" && f.Since.IsZero() {
		from = l.startOfRecent(int64(f.Last))
		if last, err := l.verify(from); err == nil {
			return from, func(seq int64, _ []byte) bool { return seq > last.Seq-int64(f.Last) }
		}
	}
	mayMatch := f.prefilter()
	if mayMatch == nil {
		return Position{}, everyLine
	}
	requests, lines := map[string]bool{}, int64(0)
	for line := range l.linesAfter(Position{}) { // the second reading reports any error
		if lines++; mayMatch(line.text) {
			requests[string(rawField(line.text, "request"))] = true
		}
	}
	return Position{}, func(seq int64, line []byte) bool { return seq > lines || requests[string(rawField(line, "request"))] }
}

// Select calls show for each record that f selects, oldest first.
// It continues past a broken record, and returns the first such error.
// It scrubs the records again, because an older keygrant may have logged a key.
func (l *Log) Select(ctx context.Context, f Filter, show func(Record)) (broken error) {
	var newest []Record
	emit := func(r Record) {
		switch {
		case r.Time.Before(f.Since):
		case f.Last <= 0:
			show(r.scrubbed())
		default:
			newest = append(newest[max(0, len(newest)+1-f.Last):], r)
		}
	}
	showNewest := func() {
		for _, r := range newest {
			show(r.scrubbed())
		}
		newest, f.Last = nil, 0
	}
	from, isWanted := l.narrow(f)
	records := l.records(from, isWanted)
	if f.CaughtUp != nil {
		records = l.follow(ctx, from, func() {
			showNewest()
			f.CaughtUp()
		})
	}
	// open holds the matching requests that have not ended. An entry becomes nil once its first record has been shown.
	open := map[string]*Record{}
	for r, err := range records {
		if broken == nil {
			broken = err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if r.Event == Request && f.matches(r) && f.Secret+f.Verdict+f.Text != "" {
			open[r.Request] = &r
		}
		first, followed := open[r.Request]
		isAbout := followed || f.matches(r)
		wasShown := followed && first == nil
		hasVerdict := f.Verdict == "" || r.Verdict == f.Verdict || wasShown
		if r.Seq > 0 && isAbout && hasVerdict {
			if first != nil && first.Seq != r.Seq {
				emit(*first)
			}
			emit(r)
			if followed {
				open[r.Request] = nil
			}
		}
		if r.Event == Exit || slices.Contains([]string{Denied, Refused, Cancelled}, r.Verdict) {
			delete(open, r.Request)
		}
	}
	showNewest()
	return broken
}
