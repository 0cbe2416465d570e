package httpproxy

import (
	"net/http"
	"slices"
	"strings"
)

// moveFormField takes a placeholder out of the form field in which its provider also takes a key, and returns the rest of the body.
// The placeholder goes into Authorization instead, so that the value enters no body and passes the checks on headers.
func (s *bound) moveFormField(header http.Header, body string) string {
	if s.kind.FormField == "" || !strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return body
	}
	fields := strings.Split(body, "&")
	at := slices.Index(fields, s.kind.FormField+"="+s.placeholder)
	own := "Bearer " + s.placeholder
	if sent := header.Get("Authorization"); at < 0 || sent != "" && sent != own {
		return body
	}
	header.Set("Authorization", own)
	return strings.Join(slices.Delete(fields, at, at+1), "&")
}
