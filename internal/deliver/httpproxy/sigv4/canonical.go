package sigv4

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A style is one way to make a path and a query canonical.
type style struct{ path, query func(string) string }

func asSent(text string) string { return text }

func encode(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func encodedPath(sent string) string { return strings.ReplaceAll(encode(sent), "%2F", "/") }

func recodedPath(sent string) string {
	decoded, _ := url.PathUnescape(sent) // the server has parsed it already
	return encodedPath(decoded)
}

func cleanedPath(sent string) string {
	cleaned := path.Clean(sent)
	if strings.HasSuffix(sent, "/") && cleaned != "/" {
		cleaned += "/"
	}
	return encodedPath(cleaned)
}

func sortedQuery(sent string) string {
	recode := func(text string) string {
		if decoded, err := url.QueryUnescape(text); err == nil {
			text = decoded
		}
		return encode(text)
	}
	var pairs [][2]string
	for field := range strings.FieldsFuncSeq(sent, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(field, "=")
		pairs = append(pairs, [2]string{recode(name), recode(value)})
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	fields := make([]string, len(pairs))
	for i, pair := range pairs {
		fields[i] = pair[0] + "=" + pair[1]
	}
	return strings.Join(fields, "&")
}

// headerValues includes the headers that net/http keeps elsewhere, or drops.
func headerValues(r *http.Request, name string) []string {
	switch name {
	case "host":
		return []string{r.Host}
	case "content-length":
		return []string{strconv.FormatInt(r.ContentLength, 10)}
	case "transfer-encoding":
		return r.TransferEncoding
	case "expect":
		return []string{cmp.Or(r.Header.Get(name), "100-continue")}
	}
	return r.Header.Values(name)
}

// canonicalHeaders returns the headers, an empty line, and their names.
func canonicalHeaders(r *http.Request, names []string) string {
	var lines strings.Builder
	for _, name := range names {
		var values []string
		for _, value := range headerValues(r, name) {
			values = append(values, strings.Join(strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == '\t' }), " "))
		}
		fmt.Fprintf(&lines, "%s:%s\n", name, strings.Join(values, ","))
	}
	return lines.String() + "\n" + strings.Join(names, ";")
}
