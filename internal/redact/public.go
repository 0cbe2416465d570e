package redact

import (
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

var (
	// urlParts captures the scheme, the user information, the host, the first name of the path, and the query.
	urlParts    = lazy.Regexp(`([A-Za-z][A-Za-z0-9+.:-]{0,30}://)([^\s]*@)?([A-Za-z0-9.:,_\[\]-]{1,260})(/[\w.-]*)?(\?[\w.=&-]*)?`)
	armour      = lazy.Regexp(`(?:\s|\\[nr]){0,2}-----(?:BEGIN|END) [A-Z0-9 ]{1,40}-----(?:\s|\\[nr]){0,2}`)
	indentation = lazy.Regexp(`\s{8,64}["{}\[\]]?`)
	// stripeAccountPrefix captures the part of a Stripe key that is the account's id, as in acct_1….
	stripeAccountPrefix = lazy.Regexp(`^([sr]k_(?:live|test)_51[0-9A-Za-z]{15})[0-9A-Za-z]{64,}$`)
)

// originsOf returns the pieces of the URLs in value that may be shown alone.
func originsOf(value string) []string {
	if !strings.Contains(value, "://") {
		return nil
	}
	var origins []string
	for _, m := range urlParts().FindAllStringSubmatch(value, 100) {
		scheme, hostPort, database, query := m[1], m[3], m[4], m[5]
		host, _, _ := strings.Cut(hostPort, ":")
		user, password, _ := strings.Cut(strings.TrimSuffix(m[2], "@"), ":")
		origins = append(origins, scheme, "@"+hostPort, "//"+hostPort, "/"+hostPort, hostPort+"/")
		if !strings.Contains(password, host) {
			origins = append(origins, hostPort, host)
		}
		if password == "" { // any of the rest may be the secret
			continue
		}
		if secretName().MatchString(query) || !areNames(query) {
			query = ""
		}
		head, tail := scheme+user+":", "@"+hostPort
		if areNames(database) {
			tail += database + query
		}
		if password == user && readsAsWord(user) { // postgres@localhost names a user
			head, tail = scheme+user, user+tail
		}
		origins = append(origins, quotedForms(tail)...)
		if areNames(user) {
			origins = append(origins, quotedForms(head)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(origins)))
}

// areNames reports whether every word of text reads as a name, rather than as a key.
func areNames(text string) bool {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("/?&=", r) })
	return !slices.ContainsFunc(words, func(word string) bool {
		return keyshape.Scrambled(word) || len(word) >= runLength && !isWordsAndNumbers(word)
	})
}

// publicBytes marks the bytes of text that are not secret: PEM armour, indentation, an account ID and the given origins.
// It returns nil if there are none, or if they make up all of text.
func publicBytes(text string, origins []string) []bool {
	var stretches [][]int
	if strings.Contains(text, "-----") {
		stretches = armour().FindAllStringIndex(text, -1)
	}
	if strings.Contains(text, "       ") {
		stretches = append(stretches, indentation().FindAllStringIndex(text, -1)...)
	}
	if strings.HasPrefix(text[min(1, len(text)):], "k_") {
		if m := stripeAccountPrefix().FindStringSubmatchIndex(text); m != nil {
			stretches = append(stretches, m[2:4])
		}
	}
	for _, origin := range origins {
		for at := 0; origin != ""; {
			i := strings.Index(text[at:], origin)
			if i < 0 {
				break
			}
			at += i + len(origin)
			stretches = append(stretches, []int{at - len(origin), at})
		}
	}
	if stretches == nil {
		return nil
	}
	public := make([]bool, len(text))
	for _, s := range stretches {
		for i := s[0]; i < s[1]; i++ {
			public[i] = true
		}
	}
	if !slices.Contains(public, false) {
		return nil
	}
	return public
}
