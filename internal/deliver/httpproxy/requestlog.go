package httpproxy

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"keygrant/internal/audit"
)

const (
	// maxPaths applies to reads and writes separately, so that many reads cannot hide a write.
	maxPaths = 50
	// maxGroups limits the lines with only a method and a host, which count the requests beyond maxPaths.
	maxGroups = 20

	// The first report is written after a minute. The delay then doubles, up to an hour.
	firstReportDelay, maxReportDelay = time.Minute, time.Hour
)

type requestLine struct{ method, host, path string }

// A requestLog counts the requests to bound hosts in memory, and writes them to the audit log in batches.
type requestLog struct {
	// log may be nil.
	log   audit.Recorder
	scrub func(string) string

	// reporting makes the final flush wait for one that is in progress.
	reporting sync.Mutex
	mu        sync.Mutex
	counts    map[requestLine]int
	order     []requestLine
	// These count the lines of each kind.
	reads, writes, groups int
	timer                 *time.Timer
	wait                  time.Duration
}

func (l *requestLog) add(r *http.Request, target string) {
	line := requestLine{clip(r.Method, 20), clip(strings.TrimSuffix(target, ":443"), 260), clip(r.URL.EscapedPath(), 200)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts, l.wait = map[requestLine]int{}, min(max(2*l.wait, firstReportDelay), maxReportDelay)
		l.timer = time.AfterFunc(l.wait, l.flush)
	}
	kind, limit := &l.writes, maxPaths
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		kind = &l.reads
	}
	if l.counts[line] == 0 && *kind >= limit {
		line.path, kind, limit = " (other paths)", &l.groups, maxGroups
	}
	if l.counts[line] == 0 && *kind >= limit {
		line = requestLine{method: "other", host: "requests"}
	}
	if l.counts[line] == 0 {
		*kind++
		l.order = append(l.order, line)
	}
	l.counts[line]++
}

// clip shortens text to limit bytes. It returns a copy, so that the request can be garbage collected.
func clip(text string, limit int) string {
	if len(text) > limit {
		return text[:limit] + "…"
	}
	return strings.Clone(text)
}

// flush reports what has been counted since the last report.
func (l *requestLog) flush() {
	l.reporting.Lock()
	defer l.reporting.Unlock()
	lines := l.take()
	for i, line := range lines {
		lines[i] = l.scrub(line)
	}
	if lines != nil && l.log != nil {
		l.log.Record(audit.Sent, strings.Join(lines, "\n"))
	}
}

func (l *requestLog) take() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	for _, line := range l.order {
		lines = append(lines, fmt.Sprintf("%d %s %s%s", l.counts[line], line.method, line.host, line.path))
	}
	l.counts, l.order, l.reads, l.writes, l.groups = nil, nil, 0, 0, 0
	return lines
}
