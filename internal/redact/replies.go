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

// NewReplySet returns a Set for what comes from a host or a server that holds the values, and
// that may also repeat what an agent sent it. A whole value or field is masked. A part of one
// can be neither shown nor masked, as a mask would confirm a guess. The guess may have been
// stored at the host at any time and in any encoding, so no part is taken for honest.
//
// At the first part, the Set calls end with the secret's name, and waits for it. From then on it lets nothing through.
func NewReplySet(held Held, end func(name string), others ...*Fingerprints) *Set {
	return &Set{
		index:  sync.OnceValue(func() *index { return newReplyIndex(held) }),
		others: append([]*Fingerprints{NewFingerprints(held)}, others...),
		guard:  &guard{end: end},
	}
}

// ForLog returns a Set for a server's log. What it is given while isStarting holds can
// repeat nothing that the agent has sent this server, so a part of a value there is only masked.
func (s *Set) ForLog(isStarting func() bool) *Set {
	if s == nil {
		return nil
	}
	with := *s
	with.isStarting = isStarting
	return &with
}

// Margins are the bytes at each end of a reply of that Length which nobody is shown, where it was cut from a longer text.
type Margins struct{ Before, After, Length int64 }

// WithMargins returns a Set that overlooks a value which the cut has halved.
func (s *Set) WithMargins(m Margins) *Set {
	with := *s
	with.margins = m
	return &with
}

// halve reports whether a stretch lies within a margin, and at its outer edge.
// Elsewhere in a margin, many guesses could be timed at no cost.
func (m Margins) halve(start, end int64) bool {
	const slack = 16 // the cut may fall within an escape, or a group of base64
	if start < slack && end <= m.Before {
		return true
	}
	return m.After > 0 && end > m.Length-slack && start >= m.Length-m.After
}

// A guard ends the access to a host or a server, once.
type guard struct {
	end     func(name string)
	once    sync.Once
	tripped atomic.Bool
}

func (g *guard) trip(name string) {
	g.tripped.Store(true)
	g.once.Do(func() { g.end(name) })
}

// Err returns ErrPartial if s lets nothing through any more.
func (s *Set) Err() error {
	if s.guard != nil && s.guard.tripped.Load() {
		return ErrPartial
	}
	return nil
}

// newReplyIndex finds what fingerprints cannot: parts, and values that are too short to have one.
// It has no filter on fewer bytes than a run, whose speed would show that a guess was close.
func newReplyIndex(held Held) *index {
	var forms []*form
	isWeak := map[*form]bool{}
	for _, s := range held {
		cores := coresOf(string(s.Value))
		weak := slices.DeleteFunc(slices.Clone(cores), func(p part) bool { return p.rule == anywhere })
		strong := slices.DeleteFunc(cores, func(p part) bool { return p.rule != anywhere })
		for _, f := range spellings(s, weak) {
			forms, isWeak[f] = append(forms, f), true
		}
		forms = append(forms, spellings(s, strong)...)
	}
	x := indexOf(forms, func(f *form) bool { return isWeak[f] })
	x.runs.everyByte = true
	return x
}

// sharedFront matches the beginning of a value that is in other things that its host hands out, such as an account's id.
var sharedFront = lazy.Regexp(`^(?:` + strings.Join([]string{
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

// withoutFront returns a key less the beginning that is no secret. Honest replies
// repeat that, and it would leave only a few bytes of a run to guess.
func withoutFront(key string) string {
	fronts := []int{len(sharedFront().FindString(key))}
	if keyshape.KindOf(key).Name != "" && !strings.Contains(key, "://") { // a URL's secret is one of its fields
		fronts = append(fronts, keyshape.Find(key)[0].Shared)
	}
	for _, front := range fronts {
		if front > 0 && len(key)-front >= runLength {
			return key[front:]
		}
	}
	return key
}

// coresOf returns the innermost secret fields of value, or value if it has none. Honest replies
// are full of the rest, such as a URL's host or the project that a JSON key names.
func coresOf(value string) (cores []part) {
	const near = 8 // a part's own fields are listed just after it
	parts := allPartsOf(value)
	for i, p := range parts {
		isField := func(inner part) bool { return strings.Contains(p.text, inner.text) }
		hasFields := slices.ContainsFunc(parts[i+1:min(len(parts), i+1+near)], isField)
		switch core := withoutFront(p.text); {
		case core != p.text:
			cores = append(cores, part{text: core})
		case p.rule != anywhere:
			cores = append(cores, p)
		case !hasFields && !isPlain(p.text) && !strings.Contains(p.text, "://"):
			cores = append(cores, p)
		}
	}
	return cores
}
