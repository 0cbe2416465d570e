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

// WithCredentialRoutes returns a copy of l that also refuses the routes, unless a rule lists them explicitly.
func (l Limits) WithCredentialRoutes(routes []string) Limits {
	l.credentialRoutes = parseRoutes(routes)
	return l
}

// A CredentialError is returned for a request that would create a credential, and that no rule lists explicitly.
type CredentialError struct {
	// Rule would allow it.
	Rule  string
	cause string
}

func (e *CredentialError) Error() string {
	return e.cause + "it creates a credential that would still work after `keygrant revoke`"
}

// checkCredentialRoutes refuses a request if any server could interpret it as a credential route that no rule lists.
func (l Limits) checkCredentialRoutes(r *http.Request) error {
	if l.credentialRoutes == nil {
		return nil
	}
	methods := methodsOf(r)
	for _, path := range pathsOf(r) {
		splits := segmentsOf(path.text)
		isUnclear := r.URL.Opaque != "" || hasDotSegment(path.text)
		for _, credential := range l.credentialRoutes {
			isRoute := slices.ContainsFunc(splits, credential.matchesPath)
			for _, method := range methods {
				name := strings.ToUpper(method.text)
				switch {
				case !credential.matchesMethod(name):
				case isUnclear:
					return dotSegmentError(path)
				case isRoute && !l.allowsByName(credential, name, path.text):
					rule := fmt.Sprintf("%s %.150s", name, strings.NewReplacer("'", "%27", "*", "%2A").Replace(path.text))
					return &CredentialError{Rule: rule, cause: method.cause() + path.cause()}
				}
			}
		}
	}
	return nil
}

func (l Limits) allowsByName(credential route, method, path string) bool {
	return slices.ContainsFunc(l.rules, func(r Rule) bool {
		return r.isExplicitFor(credential) && r.allowsMethod(method) && r.matches(path)
	})
}

// isExplicitFor reports whether the rule lists the route explicitly. A wildcard does not count.
func (r Rule) isExplicitFor(credential route) bool {
	hasMethod := r.method == anyMethod || credential.matchesMethod(r.method)
	return hasMethod && slices.ContainsFunc(segmentsOf(r.pattern), credential.matchesPath)
}

// matchesMethod reports whether a request with this method could reach the route. A POST always could, because its
// body may override the method.
func (w route) matchesMethod(method string) bool {
	switch method {
	case http.MethodPost:
		return true
	case http.MethodHead, webSocket:
		return w.method == http.MethodGet
	default:
		return w.method == method
	}
}

func (w route) matchesPath(segments []string) bool {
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
func segmentsOf(path string) (splits [][]string) {
	for range maxDecodings {
		splits = append(splits, split(path), split(beforeParameters(path)))
		next := decodeOnce(path)
		if next == path {
			break
		}
		path = next
	}
	return splits
}

func split(path string) (segments []string) {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name := strings.Trim(beforeParameters(decodeFully(part)), " +"); name != "" {
			segments = append(segments, name)
		}
	}
	return segments
}
