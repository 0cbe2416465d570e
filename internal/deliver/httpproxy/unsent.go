package httpproxy

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A visit is how far the command got with a bound host. A later one outranks an earlier.
type visit int

const (
	connected visit = iota + 1
	asked
	turnedAway
)

func (p *Proxy) visited(target string, how visit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Under a wildcard, a command can make up any number of names.
	if p.visits[target] != 0 || len(p.visits) < maxAudited {
		p.visits[target] = max(p.visits[target], how)
	}
}

// serveBound takes a request from within a tunnel to a bound host, and notes how it fared.
func (p *Proxy) serveBound(w http.ResponseWriter, r *http.Request) {
	target := targetOf(r.Context())
	p.visited(target, asked)
	if name := p.outer.keyIn(r, target); name != "" {
		p.serveOuter(w, r, name)
		return
	}
	// git asks without a credential first, and may then have a login of the user's own.
	if strings.HasPrefix(r.UserAgent(), "git") && r.Header.Get("Authorization") == "" {
		p.serveTunnelled(w, r)
		return
	}
	p.serveTunnelled(&statusWatcher{ResponseWriter: w, turnedAway: func() { p.visited(target, turnedAway) }}, r)
}

// A statusWatcher tells of a reply that asks for a credential.
type statusWatcher struct {
	http.ResponseWriter
	turnedAway func()
}

func (w *statusWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWatcher) WriteHeader(status int) {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		w.turnedAway()
	}
	w.ResponseWriter.WriteHeader(status)
}

// whyUnsent explains a secret that was never sent, if there is a sign that the command
// had a use for it. Most commands in a project have none. The caller holds the lock.
func (p *Proxy) whyUnsent(s *bound, failed bool) string {
	if p.refusals > 0 || slices.ContainsFunc(p.notes, func(note string) bool { return strings.Contains(" "+note, " "+s.Name+" ") }) {
		return "" // the cause has been told
	}
	for _, target := range slices.Sorted(maps.Keys(p.visits)) {
		if !s.goesTo(target) || slices.ContainsFunc(p.secrets, func(other *bound) bool { return p.sent[other.Name] && other.goesTo(target) }) {
			continue
		}
		if p.visits[target] == turnedAway {
			return fmt.Sprintf("%s was never sent, and %s asked for a credential: no request held its placeholder as it was given. "+
				"A command that encodes the key, or signs with it (HMAC, JWT), needs the raw value: %s", s.Name, target, s.rawAdvice())
		}
		if p.visits[target] == connected && failed {
			return fmt.Sprintf("%s was never sent: the command connected to %s, but asked nothing. %s", s.Name, target, s.distrustAdvice())
		}
	}
	if failed && s.Named && len(p.sent) == 0 && len(p.notes) == 0 && p.unreached == "" {
		return fmt.Sprintf("%s was never sent: the command had only a placeholder, which works in HTTPS requests to %s, through keygrant's proxy. "+
			"If it failed for want of the key: a program that signs with it (HMAC, JWT), speaks another protocol or ignores HTTPS_PROXY needs the raw value: %s",
			s.Name, strings.Join(s.Hosts, ", "), s.rawAdvice())
	}
	return ""
}

func (s *bound) distrustAdvice() string {
	return "If it is given roots of its own, as by --cacert, drop them, and bind the key with --ca instead. " +
		"A program that pins certificates, ignores SSL_CERT_FILE (as Go and .NET do on macOS and Windows) or does not speak HTTPS needs the raw value: " + s.rawAdvice()
}
