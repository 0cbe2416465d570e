package limits

import (
	"net/http"
	"slices"
	"strings"
)

// An interpretation is a method or a path that a server could see in a request.
type interpretation struct {
	text string
	// source names what overrides the request line, or is "".
	source string
}

func (r interpretation) cause() string {
	if r.source == "" {
		return ""
	}
	return r.source + " counts, and "
}

// lettersOnly returns a name's letters in lower case. Frameworks ignore the rest: PHP reads ".method" as "_method",
// and CGI reads _ in a header as -.
func lettersOnly(name string) string {
	return strings.Map(func(r rune) rune {
		if lower := r | 0x20; 'a' <= lower && lower <= 'z' {
			return lower
		}
		return -1
	}, name)
}

func overridesMethod(name string) bool {
	switch lettersOnly(name) {
	case "xhttpmethodoverride", "xhttpmethod", "xmethodoverride", "httpmethodoverride", "methodoverride":
		return true
	case "method", "httpmethod": // _method, Salesforce's _HttpMethod, Google's $httpMethod
		return len(lettersOnly(name)) < len(name)
	}
	return false
}

func overridesPath(name string) bool {
	switch lettersOnly(name) {
	case "xoriginalurl", "xoriginaluri", "xrewriteurl", "xforwardeduri", "xhttpdestinationurl", "destination":
		return true
	}
	return false
}

func asMethod(value, source string) interpretation {
	return interpretation{strings.ToUpper(strings.TrimSpace(value)), source}
}

func signedForAWS(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-")
}

func methodsOf(r *http.Request) []interpretation {
	methods := []interpretation{{text: r.Method}}
	if r.Header.Get("Upgrade") != "" {
		methods[0].text = webSocket
		if r.Method != http.MethodGet {
			methods = append(methods, interpretation{text: r.Method})
		}
	}
	for name, values := range r.Header {
		// AWS's RPC services run the action that is named, whatever the method.
		if name == "X-Amz-Target" {
			methods = append(methods, interpretation{http.MethodPost, "the action in " + name})
		} else if overridesMethod(name) {
			for _, value := range values {
				methods = append(methods, asMethod(value, "the header "+name))
			}
		}
	}
	for field := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, value, _ := strings.Cut(field, "=")
		name = decodeFully(name)
		method := asMethod(decodeFully(value), "the query's "+name)
		// Some APIs take a plain "method" as an override, and others as data.
		writes := slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method.text)
		switch plain := lettersOnly(name); {
		case overridesMethod(name), writes && (plain == "method" || plain == "httpmethod"):
			methods = append(methods, method)
		case (plain == "action" || plain == "operation") && signedForAWS(r):
			methods = append(methods, interpretation{http.MethodPost, method.source})
		}
	}
	return methods
}

func pathsOf(r *http.Request) []interpretation {
	paths := []interpretation{{text: r.URL.EscapedPath()}}
	for name, values := range r.Header {
		if overridesPath(name) {
			for _, value := range values {
				paths = append(paths, interpretation{strings.TrimPrefix(value, "https://"+r.Host), "the header " + name})
			}
		}
	}
	return paths
}
