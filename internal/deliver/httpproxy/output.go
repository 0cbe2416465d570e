package httpproxy

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

// rejection matches the messages that clients print for a rejected key. Each contains one of rejectionHints, which are
// much faster to search for.
var (
	rejection = lazy.Regexp(`(?i)(?:error|status|code|http(?:/[\d.]+)?|response)["':= \[(]{1,4}401\b|` +
		`\b401\W{1,3}(?:unauthori[sz]ed|client error)|(?:invalid|incorrect)[ _](?:x-)?api[ _-]?key|invalid_auth|bad credentials`)
	rejectionHints = []string{"401", "nvalid", "ncorrect", "Bad cred"}
)

// watch scans the command line or its output for signs that a placeholder did not work.
func (r *reporter) watch(text []byte) {
	// Presigning a URL makes no request, so only the text shows it.
	if s := r.secrets.find(isSigningKey); s != nil && (isPresigned(text) || bytes.Contains(text, []byte(" s3 presign "))) {
		r.notef("a URL that the command presigned with %s will not work, as it had only a placeholder. For the raw value, %s",
			s.Name, s.rawAdvice())
	}
	if bytes.Contains(text, []byte("ertificate")) {
		r.sawCertificateError.Store(true)
	}
	if !r.sawRejection.Load() && showsRejection(text) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.suspects = r.secrets.filter(func(s *boundSecret) bool { return s.isMentionedIn(text) })
		r.sawRejection.Store(true)
	}
}

// isMentionedIn reports whether text contains one of its hosts, or the end of its placeholder, which providers quote in errors.
func (s *boundSecret) isMentionedIn(text []byte) bool {
	end := s.placeholder[max(0, len(s.placeholder)-4):]
	return slices.ContainsFunc(append([]string{end}, s.Hosts...), func(sign string) bool { return bytes.Contains(text, []byte(sign)) })
}

func showsRejection(text []byte) bool {
	const reach = 24
	for _, hint := range rejectionHints {
		for at := 0; ; at += len(hint) {
			found := bytes.Index(text[at:], []byte(hint))
			if found < 0 {
				break
			}
			at += found
			if rejection().Match(text[max(0, at-reach):min(len(text), at+reach)]) {
				return true
			}
		}
	}
	return false
}

// explainRejection returns a note if the output shows a rejected key, no bound host rejected one, and some key was
// never sent. Otherwise it returns "". The caller holds the lock.
func (r *reporter) explainRejection() string {
	if !r.sawRejection.Load() || slices.Contains(slices.Collect(maps.Values(r.progress)), unauthorized) {
		return ""
	}
	unsent := r.secrets.filter(func(s *boundSecret) bool { return !r.sent[s] })
	if suspects := r.suspects.filter(func(s *boundSecret) bool { return !r.sent[s] }); len(suspects) > 0 {
		unsent = suspects
	}
	if len(unsent) == 0 {
		return ""
	}
	var names, fixes []string
	for _, s := range unsent {
		names, fixes = append(names, fmt.Sprintf("%s (for %s)", s.Name, strings.Join(s.Hosts, ", "))), append(fixes, s.unbindAdvice())
	}
	return fmt.Sprintf("the output shows a 401 or an invalid key, and keygrant never sent %s. The command had only a placeholder, "+
		"so its client may ignore keygrant's proxy or use another host. %s", strings.Join(names, " or "), strings.Join(fixes, ". "))
}
