package httpproxy

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

// rejection matches how clients say that a key was turned down. Each such text
// holds one of rejectionHints, which are far quicker to look for.
var (
	rejection = keyshape.Pattern(`(?i)(?:error|status|code|http(?:/[\d.]+)?|response)["':= \[(]{1,4}401\b|` +
		`\b401\W{1,3}(?:unauthori[sz]ed|client error)|(?:invalid|incorrect)[ _](?:x-)?api[ _-]?key|invalid_auth|bad credentials`)
	rejectionHints = []string{"401", "nvalid", "ncorrect", "Bad cred"}
)

// watch looks in the command and its output for signs that a placeholder did not do.
func (r *reporter) watch(text []byte) {
	// A URL is presigned without a request, so nothing else shows that it was.
	if s := r.secrets.find(isSigningKey); s != nil && (isPresigned(text) || bytes.Contains(text, []byte(" s3 presign "))) {
		r.notef("a URL that the command presigned with %s will not work, as it had only a placeholder. For the raw value, %s",
			s.Name, s.rawAdvice())
	}
	if !r.rejected.Load() && showsRejection(text) {
		r.rejected.Store(true)
	}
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

// whyRejected explains a rejection in the output that no bound host gave, if a key was never sent. The caller holds the lock.
func (r *reporter) whyRejected() string {
	if !r.rejected.Load() || slices.Contains(slices.Collect(maps.Values(r.progress)), unauthorized) {
		return ""
	}
	var unsent []string
	name := anySecret
	for _, s := range r.secrets {
		if !r.sent[s] {
			unsent, name = append(unsent, fmt.Sprintf("%s (for %s)", s.Name, strings.Join(s.Hosts, ", "))), s.Name
		}
	}
	if len(unsent) == 0 {
		return ""
	} else if len(unsent) > 1 {
		name = anySecret
	}
	return fmt.Sprintf("the output shows a 401 or an invalid key, and keygrant never sent %s. "+
		"The command had only a placeholder, which no other host accepts. If it sends the key elsewhere, such as to a gateway, "+
		"it needs the raw value: %s", strings.Join(unsent, " or "), r.secrets.rawAdvice(name))
}
