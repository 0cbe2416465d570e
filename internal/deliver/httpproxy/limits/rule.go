package limits

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

const (
	anyMethod = "*"
	// webSocket is the method that rules use for an upgrade, after which the client can send anything.
	webSocket = "WEBSOCKET"

	maxRule = 300
)

// A Rule allows one method, or all, on the paths that match a pattern.
type Rule struct {
	method, pattern string
	segments        []segment
}

// A segment is what a pattern has between two slashes, decoded: prefix, or prefix*suffix.
type segment struct {
	prefix, suffix string
	wild           bool
}

// ParseRule reads text such as "GET /v1/*".
func ParseRule(text string) (Rule, error) {
	bad := func(why string) error {
		return fmt.Errorf("%.100q is not a rule such as 'GET /v1/*': %s", text, why)
	}
	words := strings.Fields(text)
	if len(words) != 2 || !strings.HasPrefix(words[1], "/") {
		return Rule{}, bad("give one method and one path, which starts with /")
	}
	rule := Rule{method: strings.ToUpper(words[0]), pattern: words[1]}
	wellFormed, _ := regexp.MatchString(`^(\*|[A-Z]+(-[A-Z]+)*)$`, rule.method)
	switch {
	case len(text) > maxRule:
		return Rule{}, bad(fmt.Sprintf("it is over %d characters", maxRule))
	case !wellFormed:
		return Rule{}, bad("the method is one word, or * for any")
	case strings.ContainsAny(rule.pattern, "?#"):
		return Rule{}, bad("a query is not compared, so leave it out")
	case strings.ContainsAny(rule.pattern, `;\`) || strings.Contains(rule.pattern, "//") || hasDotSegment(rule.pattern):
		return Rule{}, bad(`leave out ; \ // and dot segments, which servers read in different ways`)
	}
	for part := range strings.SplitSeq(rule.pattern[1:], "/") {
		before, after, wild := strings.Cut(part, "*")
		prefix, badPrefix := url.PathUnescape(before)
		suffix, badSuffix := url.PathUnescape(after)
		if badPrefix != nil || badSuffix != nil {
			return Rule{}, bad("write % as %25")
		}
		if strings.Contains(after, "*") {
			return Rule{}, bad("a segment takes one *, and a * at the end covers all that is below it")
		}
		rule.segments = append(rule.segments, segment{prefix, suffix, wild})
	}
	return rule, nil
}

// String returns the rule as it is stored and shown.
func (r Rule) String() string { return r.method + " " + r.pattern }

// OnlyWrites reports whether the rule allows only writes, and so is useless for a read-only key.
func (r Rule) OnlyWrites() bool {
	mayFetch := r.method == http.MethodPost && strings.HasSuffix(r.pattern, gitFetch)
	return r.method != anyMethod && !isReadMethod(r.method) && !mayFetch
}

// Covers reports whether r is certain to allow every request that other allows.
func (r Rule) Covers(other Rule) bool {
	stem, open := strings.CutSuffix(r.pattern, "*")
	below := open && strings.HasPrefix(other.pattern, stem) && other.pattern != stem
	coversPath := r.pattern == other.pattern || r.pattern == "/*" || below
	return r.allowsMethod(other.method) && coversPath
}

func (r Rule) allowsMethod(method string) bool {
	headOfGet := r.method == http.MethodGet && method == http.MethodHead
	return r.method == anyMethod || r.method == method || headOfGet
}

// matches reports whether an encoded path matches the pattern in every interpretation.
func (r Rule) matches(path string) bool {
	if r.pattern == "/*" {
		return true
	}
	rest, more := strings.CutPrefix(path, "/")
	for i, want := range r.segments {
		if !more {
			return false
		}
		if i == len(r.segments)-1 && want.wild && want.suffix == "" {
			return want.matchesRest(rest) && !hasDotSegment(path)
		}
		var part string
		part, rest, more = strings.Cut(rest, "/")
		if !want.matches(part) {
			return false
		}
	}
	return !more && !hasDotSegment(path)
}

func (s segment) matches(part string) bool {
	text, err := url.PathUnescape(part)
	if err != nil || !s.wild {
		return err == nil && text == s.prefix
	}
	text, hasPrefix := strings.CutPrefix(text, s.prefix)
	text, hasSuffix := strings.CutSuffix(text, s.suffix)
	isOneSegment := !isBlank(part) && !strings.ContainsAny(decodeFully(text), "/;?#")
	return hasPrefix && hasSuffix && isOneSegment
}

// matchesRest matches a final * against the rest of a path. /a/ does not count as below /a, because many servers treat it as /a.
func (s segment) matchesRest(rest string) bool {
	text, err := url.PathUnescape(rest)
	return err == nil && strings.HasPrefix(text, s.prefix) && !isBlank(rest)
}
