package postgres

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"keygrant/internal/audit"
	"keygrant/internal/deliver/advice"
	"keygrant/internal/redact"
)

const (
	maxNotes   = 5
	maxAudited = 20
)

// A record collects the notes and counts of a run. Its memory is bounded.
type record struct {
	mu                   sync.Mutex
	notes, notesIfFailed []string
	// destinations and reasons are the texts that were audited. Each is audited once.
	destinations, reasons []string
	logins, refusals      atomic.Int64
	// loopbackWarning is set if the command sees a loopback address in place of a remote server.
	loopbackWarning string
}

// appendUnique appends text to list unless it is already there or the list is full. It reports whether it did.
func (p *Proxy) appendUnique(list *[]string, text string, most int) bool {
	p.record.mu.Lock()
	defer p.record.mu.Unlock()
	if len(*list) >= most || slices.Contains(*list, text) {
		return false
	}
	*list = append(*list, text)
	return true
}

func (p *Proxy) note(text string) { p.appendUnique(&p.record.notes, text, maxNotes) }

// noteIfFailed adds a note that is shown only if the command fails. A working command, such as pg_isready, can cause it too.
func (p *Proxy) noteIfFailed(text string) {
	if p.life.Err() == nil {
		p.appendUnique(&p.record.notesIfFailed, text, maxNotes)
	}
}

func (p *Proxy) recordLogin(host, database string) {
	p.record.logins.Add(1)
	text := fmt.Sprintf("%s: login to %s, database %.63q", p.secret.Name, host, database)
	if p.appendUnique(&p.record.destinations, text, maxAudited) {
		p.config.Log.Record(audit.Login, redact.Scrub(text))
	}
}

// report tells the user and the audit log why a connection failed.
func (p *Proxy) report(why string) {
	p.record.refusals.Add(1)
	p.note(why)
	if p.appendUnique(&p.record.reasons, why, maxAudited) {
		p.config.Log.Record(audit.Egress, redact.Scrub(why))
	}
}

// refuse reports why, and returns it as an error for the client.
func (p *Proxy) refuse(sqlState, why string) error {
	p.report(why)
	return newFatalError(sqlState, why)
}

func (p *Proxy) rawAdvice() string {
	return advice.Raw(p.secret.Name, p.secret.AllowRaw)
}

// finish audits the totals if they differ from the records so far, and returns the notes. All connections must be closed.
func (p *Proxy) finish(failed bool) (notes []string) {
	r := &p.record
	logins, refusals := int(r.logins.Load()), int(r.refusals.Load())
	if logins > len(r.destinations) || refusals > len(r.reasons) {
		p.config.Log.Record(audit.Login, fmt.Sprintf("%s: in all, %d logged in and %d did not", p.secret.Name, logins, refusals))
	}
	if r.loopbackWarning != "" && logins > 0 {
		r.notes = append(r.notes, r.loopbackWarning)
	}
	if failed && logins == 0 {
		return append(r.notes, r.notesIfFailed...)
	}
	return r.notes
}
