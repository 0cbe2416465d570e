// Package limits decides whether a request is among those that a bound key may be used for.
//
// Servers differ in how they read a request. One is allowed only if each method that it
// could be taken for is allowed on each path that it could be taken for.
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
	// withheld are refused unless a rule names them.
	withheld []route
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

// Any reports whether the person has limited anything.
func (l Limits) Any() bool { return l.readOnly || l.rules != nil }

// Covers reports whether the rules are sure to allow all that rule does.
func (l Limits) Covers(rule Rule) bool {
	// The key is not known here, so any provider's routes count.
	for _, withheld := range parseRoutes(keyshape.CredentialRoutes()) {
		coversByName := func(r Rule) bool { return r.names(withheld) && r.Covers(rule) }
		if rule.names(withheld) && !slices.ContainsFunc(l.rules, coversByName) {
			return false
		}
	}
	return l.rules == nil || slices.ContainsFunc(l.rules, func(r Rule) bool { return r.Covers(rule) })
}

// Describe words limits for a person, or returns "" if there are none.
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

// Check returns the reason that the head of r is not allowed, if there is one.
func (l Limits) Check(r *http.Request) error { return cmp.Or(l.checkRules(r), l.checkWithheld(r)) }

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

func (l Limits) checkMethod(r *http.Request, method reading) error {
	paths := pathsOf(r)
	fetches := method.source == "" && len(paths) == 1 && isGitFetch(r)
	if l.readOnly && !reads(method.text) && !fetches {
		return fmt.Errorf("%s%.20s is not a read", method.cause(), method.text)
	}
	for _, path := range paths {
		switch {
		case l.allows(method.text, path.text):
		case climbs(path.text):
			return errClimbs(path)
		default:
			return fmt.Errorf("%s%sno rule allows %.20s %.200s", method.cause(), path.cause(), method.text, path.text)
		}
	}
	return nil
}

func errClimbs(path reading) error {
	return fmt.Errorf("%sservers differ on where a path with dot segments, control characters or broken UTF-8 leads", path.cause())
}

func (l Limits) allows(method, path string) bool {
	return l.rules == nil || slices.ContainsFunc(l.rules, func(r Rule) bool { return r.takes(method) && r.matches(path) })
}

func reads(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// isGitFetch is strict, so that a write to some other API cannot be dressed up as one.
func isGitFetch(r *http.Request) bool {
	path := r.URL.EscapedPath()
	switch {
	case r.Method != http.MethodPost, r.URL.RawQuery != "", signedForAWS(r), climbs(path), strings.ContainsAny(loosest(path), ";?#"):
		return false
	}
	return strings.HasSuffix(path, gitFetch) &&
		slices.Equal(r.Header.Values("Content-Type"), []string{"application/x-git-upload-pack-request"})
}
