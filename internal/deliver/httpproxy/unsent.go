package httpproxy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// progress is how far the command got with a bound host. Only the highest is kept.
type progress int

const (
	connected progress = iota + 1
	requested
	unauthorized
)

// recordProgress records the progress with a host, and the secrets that were sent to it.
func (r *reporter) recordProgress(target string, how progress, sent ...*boundSecret) {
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

func (r *reporter) wasSent(s *boundSecret) bool { return r.sent[s] }

// explainUnsent returns a note on a secret that was never sent, if the command seems to have needed it. Most commands
// need few of a project's secrets, so it usually returns "". The caller holds the lock.
func (r *reporter) explainUnsent(s *boundSecret, failed bool) string {
	if r.refusals > 0 || strings.Contains(" "+strings.Join(r.notes, "\n "), " "+s.Name+" ") {
		return "" // another note gives the cause
	}
	for _, target := range slices.Sorted(maps.Keys(r.progress)) {
		switch how := r.progress[target]; {
		case !s.allowsHost(target), r.secrets.boundTo(target).find(r.wasSent) != nil:
		case how == unauthorized:
			return fmt.Sprintf("%s was never sent, and %s asked for a credential: no request held its placeholder as it was given. "+
				"A command that encodes the key, or signs with it (HMAC, JWT), needs the value. %s", s.Name, target, s.unbindAdvice())
		case how == connected && (failed || r.sawCertificateError.Load()):
			return fmt.Sprintf("%s was never sent: the command connected to %s, but made no request. %s",
				s.Name, target, s.certificateAdvice())
		}
	}
	nothingHappened := len(r.sent) == 0 && len(r.notes) == 0 && r.dialError == ""
	if failed && s.Named && nothingHappened {
		return fmt.Sprintf("%s was never sent: the command had only a placeholder, which works in HTTPS requests to %s, "+
			"through keygrant's proxy. If it failed because of the key: a program that signs with it (HMAC, JWT), "+
			"speaks another protocol or ignores HTTPS_PROXY needs the value. %s", s.Name, strings.Join(s.Hosts, ", "), s.unbindAdvice())
	}
	return ""
}

func (s *boundSecret) certificateAdvice() string {
	return "A client that trusts only its own certificates, as with --cacert, or does not speak HTTPS cannot use a bound key. " +
		s.unbindAdvice()
}
