package limits

import (
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"keygrant/internal/redact/keyshape"
)

// maxDecodings is more than any chain of gateways applies.
const maxDecodings = 8

// decodeFully returns text as the most lenient server would read it: decoded repeatedly, with look-alike characters
// folded, and with \ as /. If it still changes after maxDecodings, the result is a dot segment, which callers refuse.
func decodeFully(text string) string {
	for range maxDecodings {
		next := decodeOnce(text)
		if next == text {
			return strings.ReplaceAll(text, `\`, "/")
		}
		text = next
	}
	return "/../"
}

func decodeOnce(text string) string { return norm.NFKC.String(unescape(text)) }

// unescape decodes %XX and IIS's %uXXXX, and leaves a stray % as it is.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if b, ok := hexAfter(text[i:], "%", 2); ok {
			out = append(out, byte(b))
			i += 2
		} else if r, ok := hexAfter(text[i:], "%u", 4); ok {
			out = utf8.AppendRune(out, r)
			i += 5
		} else {
			out = append(out, text[i])
		}
	}
	return string(out)
}

func hexAfter(text, mark string, digits int) (rune, bool) {
	if len(text) < len(mark)+digits || !strings.EqualFold(text[:len(mark)], mark) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[len(mark):len(mark)+digits], 16, 16)
	return rune(n), err == nil
}

// hasDotSegment reports whether any server could see a dot segment in path. Control characters and invalid UTF-8
// count, because servers drop them, stop at them or read them as dots.
func hasDotSegment(path string) bool {
	path = decodeFully(path)
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return true
	}
	for part := range strings.SplitSeq(path, "/") {
		if name := beforeParameters(part); strings.Contains(name, ".") && strings.Trim(name, ". +") == "" {
			return true
		}
	}
	return false
}

// isBlank reports whether any server could see a part of a path as empty.
func isBlank(part string) bool { return strings.Trim(beforeParameters(decodeFully(part)), "/ +") == "" }

func beforeParameters(text string) string {
	if end := strings.IndexAny(text, ";?#"); end >= 0 {
		return text[:end]
	}
	return text
}

// Normalize decodes percent-encoded letters, digits and -._~ in u's path. By RFC 3986 the meaning is the same, and a
// server that routes before decoding then sees the path that was checked.
func Normalize(u *url.URL) {
	path := u.EscapedPath()
	if !strings.Contains(path, "%") {
		return
	}
	var out []byte
	for i := 0; i < len(path); i++ {
		r, ok := hexAfter(path[i:], "%", 2)
		if ok && (keyshape.IsAlphanumeric(byte(r)) || strings.ContainsRune("-._~", r)) {
			out = append(out, byte(r))
			i += 2
		} else {
			out = append(out, path[i])
		}
	}
	u.RawPath = string(out)
}
