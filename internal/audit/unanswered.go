package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// recentBytes is how much of the log's end Unanswered reads, however long the log is.
const recentBytes = 1 << 20

// An UnansweredRequest is a request that nobody answered.
type UnansweredRequest struct {
	// Times counts identical requests. ID and Time are those of the latest.
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Times   int       `json:"times"`
	Secrets []string  `json:"secrets"`
	Command string    `json:"command"`
	Dir     string    `json:"dir"`
	// Unshown is set if no channel could show it.
	Unshown bool `json:"unshown,omitempty"`
}

// A requestHistory is one request, and what happened to it.
type requestHistory struct {
	request                                   Record
	settled, timedOut, unavailable, withdrawn bool
}

func (a *requestHistory) note(r Record) {
	switch {
	case r.Verdict == Allowed, r.Verdict == Denied, r.Event == Grant, r.Event == Pass, r.Event == Exit:
		a.settled = true
	case r.Verdict == Unanswered:
		a.timedOut = true
	case r.Verdict == Unavailable:
		a.unavailable = true
	case r.Verdict == Cancelled, r.Verdict == Refused:
		a.withdrawn = true
	}
}

// Unanswered returns the requests between from and to that nobody answered, newest first.
// It leaves out a request whose ID is in waiting, and one whose later repeat is waiting or was answered.
func (l *Log) Unanswered(from, to time.Time, waiting []string) ([]UnansweredRequest, error) {
	text, err := l.recent()
	if err != nil {
		return []UnansweredRequest{}, fmt.Errorf("reading the audit log: %w", err)
	}
	var histories []*requestHistory
	byID := map[string]*requestHistory{}
	for line := range bytes.Lines(text) {
		r, err := parse(line)
		switch {
		case err != nil || r.Time.Before(from): // the first line is usually partial
		case r.Event == Request, r.Event == Call:
			byID[r.Request] = &requestHistory{request: r, settled: r.Verdict == Allowed}
			histories = append(histories, byID[r.Request])
		case byID[r.Request] != nil:
			byID[r.Request].note(r)
		}
	}

	missed := []UnansweredRequest{}
	listedAt, superseded := map[string]int{}, map[string]bool{}
	for _, a := range slices.Backward(histories) {
		s := fmt.Sprintf("%q %q %q %q", a.request.Tool, a.request.Command, a.request.Dir, a.request.Secrets) // the same for a repeat
		at, listed := listedAt[s]
		switch {
		case a.settled || a.request.Time.After(to) || slices.Contains(waiting, a.request.Request):
			superseded[s] = true
		case superseded[s] || a.withdrawn && !a.timedOut:
		case listed:
			missed[at].Times++
		default:
			listedAt[s] = len(missed)
			missed = append(missed, a.missed())
		}
	}
	return missed, nil
}

func (a *requestHistory) missed() UnansweredRequest {
	r := a.request.scrubbed()
	return UnansweredRequest{
		ID: r.Request, Time: r.Time, Times: 1, Secrets: r.Secrets, Command: strings.TrimSpace(r.Tool + " " + r.Command), Dir: r.Dir,
		Unshown: a.unavailable && !a.timedOut,
	}
}

// recent returns the last recentBytes of the log. It takes no lock, so a suspended writer cannot block it.
func (l *Log) recent() ([]byte, error) {
	text, err := tail(l.path(currentFile), recentBytes)
	if err != nil || len(text) == recentBytes {
		return text, err
	}
	older, _ := l.olderFiles() // a home that does not exist has none
	if len(older) == 0 {
		return text, nil
	}
	before, err := tail(older[len(older)-1], int64(recentBytes-len(text)))
	return append(before, text...), err
}

func tail(path string, size int64) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, max(0, info.Size()-size), size))
}
