// Package production has the rules that give a secret the production mark when it is stored. After that, only the mark
// is used.
package production

import (
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
	"keygrant/secrets/varname"
)

// IsName reports whether a variable's name suggests production, as PROD_DATABASE_URL does.
func IsName(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	at := slices.IndexFunc(words, func(word string) bool { return word == "PROD" || word == "PRODUCTION" })
	if at > 0 {
		return !slices.Contains([]string{"NON", "NOT", "PRE"}, words[at-1])
	}
	return at == 0
}

// IsHost reports whether a host's name suggests production, as db.prod.example does. hosts may be a list with commas,
// and may have ports.
func IsHost(hosts string) bool {
	for host := range strings.SplitSeq(strings.ToLower(hosts), ",") {
		host, _, _ = strings.Cut(host, ":")
		// These are public domains, and say nothing of an environment.
		host = strings.TrimSuffix(strings.TrimSuffix(host, "live.com"), ".live")
		if varname.IsProduction(host) {
			return true
		}
	}
	return false
}

// hostIn matches the host of a URL or a connection string, after any user and password.
var hostIn = lazy.Regexp(`(?i)(?:://(?:[^\s/@]*@)*|\w@(?:tcp\()?|\b(?:host|server|data source)=(?:tcp:)?)([\w.,:-]+)`)

// IsValue reports whether a value is a live key, or names a host for production.
func IsValue(value string) bool {
	if keyshape.IsLive(value) {
		return true
	}
	return slices.ContainsFunc(hostIn().FindAllStringSubmatch(value, -1), func(match []string) bool { return IsHost(match[1]) })
}
