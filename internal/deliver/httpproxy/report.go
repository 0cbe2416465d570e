package httpproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"keygrant/internal/audit"
	"keygrant/internal/redact"
)

const (
	maxNotes   = 5
	maxAudited = 100
)

// A refusal is a request that the proxy will not pass on.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// A reporter gathers what the user and the audit log are told of a run. Its size is bounded, whatever the command does.
type reporter struct {
	secrets bindings
	// whole hides only whole values, as the proxy's words quote the command's.
	whole    *redact.Set
	log      audit.Recorder
	requests requestLog
	// rejected is set once the command's output has shown that some key was turned down.
	rejected atomic.Bool
	// distrusted is set once it has spoken of a certificate, as a client does that turns down the proxy's.
	distrusted atomic.Bool

	mu       sync.Mutex
	notes    []string
	refusals int
	sent     map[*bound]bool
	progress map[string]progress
	// suspects are the secrets that the output mentioned along with its first rejection.
	suspects bindings
	// unreached is why a host last could not be reached, which its client saw only as a closed connection.
	unreached string
}

func newReporter(config Config, secrets bindings) *reporter {
	r := &reporter{secrets: secrets, log: config.Log, sent: map[*bound]bool{}, progress: map[string]progress{}}
	r.whole = redact.NewSet(nil, redact.NewFingerprints(secrets.held()), config.neighbours())
	r.requests.log, r.requests.scrub = config.Log, r.scrub
	return r
}

// scrub makes text from a request or an error fit to be shown and logged.
func (r *reporter) scrub(text string) string {
	for _, s := range r.secrets {
		name := "(" + s.Name + ")"
		text = strings.NewReplacer(s.placeholder, name, strings.ToLower(s.placeholder), name).Replace(text)
	}
	return fmt.Sprintf("%.600s", r.whole.String(text))
}

func (r *reporter) notef(format string, args ...any) {
	text := r.scrub(fmt.Sprintf(format, args...))
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.notes) < maxNotes && !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// noteGuess goes before all other notes, however many there are.
func (r *reporter) noteGuess(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = slices.Insert(r.notes, 0, fmt.Sprintf("a reply held part of %s, which could confirm a guess at it. "+
		"So the reply was stopped, and %[1]s was revoked: the next command that uses it will ask the user", name))
}

// failure records why a request to host went no further. It returns that in words that hold no value.
func (r *reporter) failure(host string, err error) (text string, refused bool) {
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		err = refuse("cannot verify %s's TLS certificate, so nothing was sent. For a private CA, use `keygrant set --ca` (%v)", host, err)
	}
	why, refused := errors.AsType[refusal](err)
	if refused {
		err = why
	}
	text = r.scrub(err.Error())
	r.mu.Lock()
	if refused {
		r.refusals++
	} else if isUnreachable(err) {
		r.unreached = text
	}
	audited := refused && r.refusals <= maxAudited
	r.mu.Unlock()
	if audited && r.log != nil {
		r.log.Record(audit.Egress, "refused: "+text)
	}
	return text, refused
}

func isUnreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// finish returns what the user should be told.
func (r *reporter) finish(failed bool) []string {
	r.requests.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := slices.Clone(r.notes)
	for _, s := range r.secrets {
		if why := r.whyUnsent(s, failed); why != "" && len(notes) < maxNotes {
			notes = append(notes, why)
		}
	}
	if why := r.whyRejected(); why != "" && len(notes) == 0 {
		notes = append(notes, why)
	}
	if failed && r.unreached != "" && !slices.Contains(notes, r.unreached) {
		notes = append(notes, "the command's HTTPS goes through keygrant's proxy, which could not connect: "+r.unreached)
	}
	return notes
}
