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

// A record is what a run has to tell. Its size is bounded, whatever the command does.
type record struct {
	mu                   sync.Mutex
	notes, notesIfFailed []string
	// destinations and reasons have been audited, each the first time that it came up.
	destinations, reasons []string
	logins, refusals      atomic.Int64
	// disguise is set if the command sees a remote server as one on loopback.
	disguise string
}

// addNew adds text to a list that lacks it and has room, and reports whether it did.
func (p *Proxy) addNew(list *[]string, text string, most int) bool {
	p.record.mu.Lock()
	defer p.record.mu.Unlock()
	if len(*list) >= most || slices.Contains(*list, text) {
		return false
	}
	*list = append(*list, text)
	return true
}

func (p *Proxy) note(text string) { p.addNew(&p.record.notes, text, maxNotes) }

// noteIfFailed is for what a command that works may do too, as pg_isready does.
func (p *Proxy) noteIfFailed(text string) {
	if p.life.Err() == nil {
		p.addNew(&p.record.notesIfFailed, text, maxNotes)
	}
}

func (p *Proxy) connected(host, database string) {
	p.record.logins.Add(1)
	text := fmt.Sprintf("%s: login to %s, database %.63q", p.secret.Name, host, database)
	if p.addNew(&p.record.destinations, text, maxAudited) {
		p.config.Log.Record(audit.Login, redact.Scrub(text))
	}
}

// report tells the user and the audit log why a connection failed.
func (p *Proxy) report(why string) {
	p.record.refusals.Add(1)
	p.note(why)
	if p.addNew(&p.record.reasons, why, maxAudited) {
		p.config.Log.Record(audit.Egress, redact.Scrub(why))
	}
}

// refuse also returns the error for the client.
func (p *Proxy) refuse(sqlState, why string) error {
	p.report(why)
	return newFatal(sqlState, why)
}

func (p *Proxy) rawAdvice() string {
	return advice.Raw(p.secret.Name, p.secret.AllowRaw)
}

// finish audits the totals if the records so far do not show them. No connection is open by now.
func (p *Proxy) finish(failed bool) (notes []string) {
	r := &p.record
	logins, refusals := int(r.logins.Load()), int(r.refusals.Load())
	if logins > len(r.destinations) || refusals > len(r.reasons) {
		p.config.Log.Record(audit.Login, fmt.Sprintf("%s: in all, %d logged in and %d did not", p.secret.Name, logins, refusals))
	}
	if r.disguise != "" && logins > 0 {
		r.notes = append(r.notes, r.disguise)
	}
	if failed && logins == 0 {
		return append(r.notes, r.notesIfFailed...)
	}
	return r.notes
}
