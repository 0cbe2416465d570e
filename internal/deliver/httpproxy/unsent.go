package httpproxy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// progress is how far the command got with a bound host. A later one outranks an earlier.
type progress int

const (
	connected progress = iota + 1
	asked
	unauthorized
)

// reached records the progress with a host, and the secrets that were sent to it.
func (r *reporter) reached(target string, how progress, sent ...*bound) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range sent {
		r.sent[s] = true
	}
	// Under a wildcard, a command can make up any number of names.
	if r.progress[target] != 0 || len(r.progress) < maxAudited {
		r.progress[target] = max(r.progress[target], how)
	}
}

func (r *reporter) wasSent(s *bound) bool { return r.sent[s] }

// whyUnsent explains a secret that was never sent, if there is a sign that the command
// had a use for it. Most commands in a project have none. The caller holds the lock.
func (r *reporter) whyUnsent(s *bound, failed bool) string {
	if r.refusals > 0 || strings.Contains(" "+strings.Join(r.notes, "\n "), " "+s.Name+" ") {
		return "" // the cause has been told
	}
	for _, target := range slices.Sorted(maps.Keys(r.progress)) {
		switch how := r.progress[target]; {
		case !s.goesTo(target), r.secrets.boundTo(target).find(r.wasSent) != nil:
		case how == unauthorized:
			return fmt.Sprintf("%s was never sent, and %s asked for a credential: no request held its placeholder as it was given. "+
				"A command that encodes the key, or signs with it (HMAC, JWT), needs the value. %s", s.Name, target, s.cure())
		case how == connected && (failed || r.distrusted.Load()):
			return fmt.Sprintf("%s was never sent: the command connected to %s, but asked nothing. %s", s.Name, target, s.distrustAdvice())
		}
	}
	nothingHappened := len(r.sent) == 0 && len(r.notes) == 0 && r.unreached == ""
	if failed && s.Named && nothingHappened {
		return fmt.Sprintf("%s was never sent: the command had only a placeholder, which works in HTTPS requests to %s, "+
			"through keygrant's proxy. If it failed for want of the key: a program that signs with it (HMAC, JWT), "+
			"speaks another protocol or ignores HTTPS_PROXY needs the value. %s", s.Name, strings.Join(s.Hosts, ", "), s.cure())
	}
	return ""
}

func (s *bound) distrustAdvice() string {
	return "A client that trusts only its own certificates, as with --cacert, or does not speak HTTPS cannot use a bound key. " + s.cure()
}
