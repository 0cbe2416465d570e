package limits

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A route is a request that makes a credential: a method, and the last segments of a path.
type route struct {
	method string
	end    []string
}

// parseRoutes reads a provider's routes, as package keyshape lists them.
func parseRoutes(texts []string) (routes []route) {
	for _, text := range texts {
		method, path, _ := strings.Cut(text, " /")
		routes = append(routes, route{method, strings.Split(path, "/")})
	}
	return routes
}

// Withholding returns l, under which the routes are also refused unless a rule names them.
func (l Limits) Withholding(routes []string) Limits {
	l.withheld = parseRoutes(routes)
	return l
}

// A CredentialError is a request that would make a credential, and that no rule names.
type CredentialError struct {
	// Rule would allow it.
	Rule  string
	cause string
}

func (e *CredentialError) Error() string {
	return e.cause + "it gives a credential that would outlast `keygrant revoke`"
}

// checkWithheld is the reverse of a rule: a request is refused if any server could take it for a route.
func (l Limits) checkWithheld(r *http.Request) error {
	if l.withheld == nil {
		return nil
	}
	methods := methodsOf(r)
	for _, path := range pathsOf(r) {
		readings := segmentsOf(path.text)
		isUnclear := r.URL.Opaque != "" || climbs(path.text)
		for _, withheld := range l.withheld {
			isRoute := slices.ContainsFunc(readings, withheld.ends)
			for _, method := range methods {
				name := strings.ToUpper(method.text)
				switch {
				case !withheld.mayBe(name):
				case isUnclear:
					return errClimbs(path)
				case isRoute && !l.allowsByName(withheld, name, path.text):
					rule := fmt.Sprintf("%s %.150s", name, strings.NewReplacer("'", "%27", "*", "%2A").Replace(path.text))
					return &CredentialError{Rule: rule, cause: method.cause() + path.cause()}
				}
			}
		}
	}
	return nil
}

func (l Limits) allowsByName(withheld route, method, path string) bool {
	return slices.ContainsFunc(l.rules, func(r Rule) bool { return r.names(withheld) && r.takes(method) && r.matches(path) })
}

// names reports whether the rule spells a route out. A wildcard was not written with it in mind.
func (r Rule) names(withheld route) bool {
	hasMethod := r.method == anyMethod || withheld.mayBe(r.method)
	return hasMethod && slices.ContainsFunc(segmentsOf(r.pattern), withheld.ends)
}

// mayBe takes a POST for any method, so that its body need not be searched for an override.
func (w route) mayBe(method string) bool {
	switch method {
	case http.MethodPost:
		return true
	case http.MethodHead, webSocket:
		return w.method == http.MethodGet
	default:
		return w.method == method
	}
}

func (w route) ends(segments []string) bool {
	if len(segments) < len(w.end) {
		return false
	}
	last := len(w.end) - 1
	for i, name := range segments[len(segments)-len(w.end):] {
		if i == last {
			name, _, _ = strings.Cut(name, ".") // Rails and Grape take keys.json for keys
		}
		if w.end[i] != "*" && !strings.EqualFold(w.end[i], name) {
			return false
		}
	}
	return true
}

// segmentsOf returns each way that a server could split a path: after any number of decodings,
// with \ for /, and without parameters or empty segments.
func segmentsOf(path string) (readings [][]string) {
	for range maxDecodings {
		readings = append(readings, split(path), split(beforeParameters(path)))
		next := decodeOnce(path)
		if next == path {
			break
		}
		path = next
	}
	return readings
}

func split(path string) (segments []string) {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name := strings.Trim(beforeParameters(loosest(part)), " +"); name != "" {
			segments = append(segments, name)
		}
	}
	return segments
}
