// Package limits decides whether a request is among those that a bound key may be used for.
//
// Servers interpret requests differently. A request is allowed only if every method and path that a server could see in it is allowed.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

// gitFetch ends the path to which git POSTs in order to read.
const gitFetch = "/git-upload-pack"

// Limits are those of one key. The zero value allows everything.
type Limits struct {
	rules    []Rule
	readOnly bool
	// credentialRoutes are refused unless a rule lists them explicitly.
	credentialRoutes []route
}

// New returns limits under which a request must match one of the rules, if there are any, and also be a read if readOnly is set.
func New(rules []string, readOnly bool) (Limits, error) {
	l := Limits{readOnly: readOnly}
	for _, text := range rules {
		rule, err := ParseRule(text)
		if err != nil {
			return l, err
		}
		l.rules = append(l.rules, rule)
	}
	return l, nil
}

// Any reports whether there are rules, or the key is read-only.
func (l Limits) Any() bool { return l.readOnly || l.rules != nil }

// Covers reports whether l is certain to allow every request that rule allows.
func (l Limits) Covers(rule Rule) bool {
	// The key is not known here, so any provider's routes count.
	for _, credential := range parseRoutes(keyshape.CredentialRoutes()) {
		coversByName := func(r Rule) bool { return r.isExplicitFor(credential) && r.Covers(rule) }
		if rule.isExplicitFor(credential) && !slices.ContainsFunc(l.rules, coversByName) {
			return false
		}
	}
	return l.rules == nil || slices.ContainsFunc(l.rules, func(r Rule) bool { return r.Covers(rule) })
}

// Describe returns the limits as text for a person, or "" if there are none.
func Describe(rules []string, readOnly bool) string {
	var words []string
	if readOnly {
		words = append(words, "read-only")
	}
	if len(rules) > 0 {
		words = append(words, "only for "+strings.Join(rules, ", "))
	}
	return strings.Join(words, ", and ")
}

// Check returns an error if r's method, URL or headers are not allowed. CheckBody checks the body.
func (l Limits) Check(r *http.Request) error {
	return cmp.Or(l.checkRules(r), l.checkCredentialRoutes(r))
}

func (l Limits) checkRules(r *http.Request) error {
	if !l.Any() {
		return nil
	}
	if r.URL.Opaque != "" {
		return errors.New("its target is not a path")
	}
	// A path header could bring a query of its own, with a method in it.
	for _, path := range pathsOf(r) {
		if path.source != "" && strings.Contains(path.text, "?") {
			return fmt.Errorf("%s has a query", path.source)
		}
	}
	for _, method := range methodsOf(r) {
		if err := l.checkMethod(r, method); err != nil {
			return err
		}
	}
	if source := r.Header.Values("X-Amz-Copy-Source"); source != nil {
		path, _, _ := strings.Cut(source[0], "?")
		if len(source) > 1 || !l.allows(http.MethodGet, "/"+strings.TrimPrefix(path, "/")) {
			return fmt.Errorf("it copies from %.200s, which no rule lets it GET", path)
		}
	}
	return nil
}

func (l Limits) checkMethod(r *http.Request, method interpretation) error {
	paths := pathsOf(r)
	fetches := method.source == "" && len(paths) == 1 && isGitFetch(r)
	if l.readOnly && !isReadMethod(method.text) && !fetches {
		return fmt.Errorf("%s%.20s is not a read", method.cause(), method.text)
	}
	for _, path := range paths {
		switch {
		case l.allows(method.text, path.text):
		case hasDotSegment(path.text):
			return dotSegmentError(path)
		default:
			return fmt.Errorf("%s%sno rule allows %.20s %.200s", method.cause(), path.cause(), method.text, path.text)
		}
	}
	return nil
}

func dotSegmentError(path interpretation) error {
	return fmt.Errorf("%sits path is ambiguous: it has dot segments, control characters or invalid UTF-8", path.cause())
}

func (l Limits) allows(method, path string) bool {
	return l.rules == nil || slices.ContainsFunc(l.rules, func(r Rule) bool { return r.allowsMethod(method) && r.matches(path) })
}

func isReadMethod(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// isGitFetch reports whether r is git's POST for a fetch. It is strict, so that a write to another API cannot imitate one.
func isGitFetch(r *http.Request) bool {
	path := r.URL.EscapedPath()
	switch {
	case r.Method != http.MethodPost, r.URL.RawQuery != "", signedForAWS(r):
		return false
	case hasDotSegment(path), strings.ContainsAny(decodeFully(path), ";?#"):
		return false
	}
	return strings.HasSuffix(path, gitFetch) &&
		slices.Equal(r.Header.Values("Content-Type"), []string{"application/x-git-upload-pack-request"})
}
