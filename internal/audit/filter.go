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

// A Filter picks records. A request is picked along with all that follows from it.
type Filter struct {
	Since                 time.Time
	Secret, Verdict, Text string
	// Last, if positive, keeps only that many of the newest.
	Last int
	// CaughtUp, if set, has Select wait for more records until its context ends. It is called before each wait.
	CaughtUp func()
}

func (f Filter) matches(r Record) bool {
	isSecret := func(label string) bool { return label == f.Secret || strings.HasPrefix(label, f.Secret+" (") }
	if f.Secret != "" && !slices.ContainsFunc(r.Secrets, isSecret) {
		return false
	}
	return strings.Contains(r.Tool+" "+r.Command, f.Text) || strings.Contains(r.Dir, f.Text) || strings.Contains(r.Reason, f.Text)
}

// clue returns a quick test that some line of each request that f picks must pass, or nil if there is none.
func (f Filter) clue() func(line []byte) bool {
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

// narrow returns where to start reading, and which lines to decode, so as to miss nothing that f picks.
func (l *Log) narrow(f Filter) (from Position, isWanted lineFilter) {
	if f.Last > 0 && f.Secret+f.Verdict+f.Text == "" && f.Since.IsZero() {
		from = l.startOfRecent(int64(f.Last))
		if last, err := l.verify(from); err == nil {
			return from, func(seq int64, _ []byte) bool { return seq > last.Seq-int64(f.Last) }
		}
	}
	hasClue := f.clue()
	if hasClue == nil {
		return Position{}, everyLine
	}
	requests, lines := map[string]bool{}, int64(0)
	for line := range l.linesAfter(Position{}) { // the second reading reports any error
		if lines++; hasClue(line.text) {
			requests[string(rawField(line.text, "request"))] = true
		}
	}
	return Position{}, func(seq int64, line []byte) bool { return seq > lines || requests[string(rawField(line, "request"))] }
}

// Select calls show for the records that f picks, oldest first. It reads past a
// broken record, and returns the first that it met. An older keygrant may have
// logged a key, so the records are scrubbed again.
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
	// open holds the matching requests that have not ended. One is nil once it has been shown.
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
