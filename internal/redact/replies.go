package redact

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

// ErrPartial is the error of a Set for replies, once a reply has held part of a value.
var ErrPartial = errors.New("a reply held part of a secret, which could confirm a guess at it, so access to the secret has ended")

// NewReplySet returns a Set for replies from a host or a server that holds the values, and that may echo what an agent sent.
//
// A whole value or field is masked. Part of one cannot be shown, and cannot be masked either, because a mask would confirm
// a guess. The agent may have stored a guess at the host at any time, so every partial match is treated as one. At the
// first, the Set calls end with the secret's name and waits for it to return. After that it lets nothing through.
func NewReplySet(held Held, end func(name string), others ...*Fingerprints) *Set {
	return &Set{
		index:   sync.OnceValue(func() *index { return newReplyIndex(held) }),
		others:  append([]*Fingerprints{NewFingerprints(held)}, others...),
		breaker: &breaker{end: end},
	}
}

// ForLog returns a copy of s for a server's log. While isStarting returns true, the server has had no input from the
// agent. A partial match is then only masked, and does not end access.
func (s *Set) ForLog(isStarting func() bool) *Set {
	if s == nil {
		return nil
	}
	with := *s
	with.isStarting = isStarting
	return &with
}

// Margins describe a reply of Length bytes that was cut from a longer text. Its first Before and last After bytes are never shown.
type Margins struct{ Before, After, Length int64 }

// WithMargins returns a copy of s that ignores a partial match that the cut caused.
func (s *Set) WithMargins(m Margins) *Set {
	with := *s
	with.margins = m
	return &with
}

// isCutOff reports whether a match lies within a margin and touches its outer edge. Other matches in a margin must still
// count, or an agent could time many guesses there for free.
func (m Margins) isCutOff(start, end int64) bool {
	const slack = 16 // the cut may fall within an escape, or a group of base64
	if start < slack && end <= m.Before {
		return true
	}
	return m.After > 0 && end > m.Length-slack && start >= m.Length-m.After
}

// A breaker ends access to a host or a server at the first partial match.
type breaker struct {
	end     func(name string)
	once    sync.Once
	tripped atomic.Bool
}

func (g *breaker) trip(name string) {
	g.tripped.Store(true)
	g.once.Do(func() { g.end(name) })
}

// Err returns ErrPartial if s lets nothing through any more.
func (s *Set) Err() error {
	if s.breaker != nil && s.breaker.tripped.Load() {
		return ErrPartial
	}
	return nil
}

// newReplyIndex indexes what fingerprints cannot find: parts of values, and values that are too short to have a
// fingerprint. It does not filter on windows shorter than a run, because the speed would show that a guess was close.
func newReplyIndex(held Held) *index {
	var forms []*form
	isWeak := map[*form]bool{}
	for _, s := range held {
		fields := innermostFields(string(s.Value))
		weak := slices.DeleteFunc(slices.Clone(fields), func(p part) bool { return p.rule == anywhere })
		strong := slices.DeleteFunc(fields, func(p part) bool { return p.rule != anywhere })
		for _, f := range encodeParts(s, weak) {
			forms, isWeak[f] = append(forms, f), true
		}
		forms = append(forms, encodeParts(s, strong)...)
	}
	x := buildIndex(forms, func(f *form) bool { return isWeak[f] })
	x.runs.everyByte = true
	return x
}

// providerPrefix matches the start of a key that also occurs in other data from its provider, such as an account ID.
var providerPrefix = lazy.Regexp(`^(?:` + strings.Join([]string{
	`eyJ[^.]*\.[^.]*\.`,                     // a JWT, up to its signature
	`[sr]k_(?:live|test)_51[0-9A-Za-z]{15}`, // Stripe
	`github_pat_[0-9A-Za-z]{22}_`,
	`(?:xox[abp]|xapp-\d-\w+)(?:-\d+)+-`, // Slack
	`SG\.[\w-]{22}\.`,                    // SendGrid
	`\d(?:/\d{10,})+:`,                   // Asana
	`pat\w{14}\.`,                        // Airtable
	`[ps]k\.eyJ[^.]*\.`,                  // Mapbox
	`pypi-AgEIcHlwaS5vcmc`,
	`MII[\w+/]{3}IBA(?:DANBgkqhkiG9w0BAQEFAASC[\w+/]{16}|AKC[\w+/]{4})`, // an RSA key's header, most of which a certificate has too
}, "|") + `)`)

// trimProviderPrefix returns key without its public prefix. Ordinary replies repeat that prefix, and a run that included
// it would leave only a few bytes to guess.
func trimProviderPrefix(key string) string {
	prefixLengths := []int{len(providerPrefix().FindString(key))}
	if keyshape.KindOf(key).Name != "" && !strings.Contains(key, "://") { // a URL's secret is one of its fields
		prefixLengths = append(prefixLengths, keyshape.Find(key)[0].Shared)
	}
	for _, length := range prefixLengths {
		if length > 0 && len(key)-length >= runLength {
			return key[length:]
		}
	}
	return key
}

// innermostFields returns the innermost secret fields of value, or value itself if it has none. Ordinary replies often
// contain the rest, such as a URL's host or the project in a JSON key.
func innermostFields(value string) (fields []part) {
	const near = 8 // a part's own fields are listed just after it
	parts := allPartsOf(value)
	for i, p := range parts {
		isField := func(inner part) bool { return strings.Contains(p.text, inner.text) }
		hasFields := slices.ContainsFunc(parts[i+1:min(len(parts), i+1+near)], isField)
		switch trimmed := trimProviderPrefix(p.text); {
		case trimmed != p.text:
			fields = append(fields, part{text: trimmed})
		case p.rule != anywhere:
			fields = append(fields, p)
		case !hasFields && !isWordsAndNumbers(p.text) && !strings.Contains(p.text, "://"):
			fields = append(fields, p)
		}
	}
	return fields
}
