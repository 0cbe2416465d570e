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

// A refusal is the error for a request that the proxy will not forward.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// A reporter collects the notes for the user and the records for the audit log. Its memory is bounded.
type reporter struct {
	secrets boundSecrets
	// whole masks only whole values. Notes quote the command, so masking a part would confirm a guess.
	whole    *redact.Set
	log      audit.Recorder
	requests requestLog
	// sawRejection is set once the command's output has shown a rejected key.
	sawRejection atomic.Bool
	// sawCertificateError is set once the output has mentioned a certificate, as it does when a client rejects the proxy's.
	sawCertificateError atomic.Bool

	mu       sync.Mutex
	notes    []string
	refusals int
	sent     map[*boundSecret]bool
	progress map[string]progress
	// suspects are the secrets that the output mentioned along with its first rejection.
	suspects boundSecrets
	// dialError is the last failure to connect to a host. The client saw only a closed connection.
	dialError string
}

func newReporter(config Config, secrets boundSecrets) *reporter {
	r := &reporter{secrets: secrets, log: config.Log, sent: map[*boundSecret]bool{}, progress: map[string]progress{}}
	r.whole = redact.NewSet(nil, redact.NewFingerprints(secrets.values()), config.sameHostSecrets())
	r.requests.log, r.requests.scrub = config.Log, r.scrub
	return r
}

// scrub removes placeholders and values from text and shortens it, so that it can be shown and logged.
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

// noteGuess adds the first note, which is exempt from maxNotes.
func (r *reporter) noteGuess(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = slices.Insert(r.notes, 0, fmt.Sprintf("a reply held part of %s, which could confirm a guess at it. "+
		"So the reply was stopped, and %[1]s was revoked: the next command that uses it will ask the user", name))
}

// failure records why a request to host failed. It returns the scrubbed reason, and whether the proxy refused the request.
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
		r.dialError = text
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

// finish flushes the request log, and returns the notes for the user.
func (r *reporter) finish(failed bool) []string {
	r.requests.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := slices.Clone(r.notes)
	for _, s := range r.secrets {
		if why := r.explainUnsent(s, failed); why != "" && len(notes) < maxNotes {
			notes = append(notes, why)
		}
	}
	if why := r.explainRejection(); why != "" && len(notes) == 0 {
		notes = append(notes, why)
	}
	if failed && r.dialError != "" && !slices.Contains(notes, r.dialError) {
		notes = append(notes, "the command's HTTPS goes through keygrant's proxy, which could not connect: "+r.dialError)
	}
	return notes
}
