package limits

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func limitsOf(t *testing.T, readOnly bool, rules ...string) Limits {
	t.Helper()
	l, err := New(rules, readOnly)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// judge checks requests, each written as a method and a target with a header to a line after it.
func judge(t *testing.T, l Limits, allowed bool, requests ...string) {
	t.Helper()
	for _, text := range requests {
		line, headers, _ := strings.Cut(text, "\n")
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\nHost: api.example\n" + headers + "\n\n")))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if err := l.Check(r); (err == nil) != allowed {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestAPathIsAllowedOnlyIfEveryReadingIs(t *testing.T) {
	l := limitsOf(t, false, "GET /v1/*", "post /repos/*/issues", "PUT /files/*.json", "* /p/a%2Fb", "DELETE /b/tmp-*")
	judge(t, l, true, "GET /v1/a", "HEAD /v1/a/b/?q=../..", "GET /%761/a", "GET /v1/@scope%2fname", "GET /v1/a//b;c=1", "GET /v1/100%25", "GET /v1/a..b/.env",
		"GET /v1/caf%C3%A9", "POST /repos/x/issues", "PUT /files/a.json", "PATCH /p/a%2fb", "DELETE /b/tmp-1/2")
	judge(t, l, false, "POST /v1/a", "get /v1/a", "GET /v1", "GET /v1/", "GET /v1//", "GET /v1/;a", "GET /v1/%2F", "GET /v10/a", "GET /V1/a", "GET //v1/a", "GET /v1%2Fa", "GET /v1;x/a",
		"GET /v1/../admin", "GET /v1/./a", "GET /v1/%2e%2E/admin", "GET /v1/%252e%252e/admin", "GET /v1/%25%32%65%25%32%65/admin", "GET /v1/a%2f..%2f..%2fadmin",
		`GET /v1/..\admin`, "GET /v1/..%5Cadmin", "GET /v1/..;/admin", "GET /v1/..%20/admin", "GET /v1/.%09./admin", "GET /v1/..%00/admin", "GET /v1/..%3F",
		"GET /v1/%c0%ae%c0%ae/admin", "GET /v1/%25u002e%25u002e/admin", "GET /v1/%EF%BC%8E%EF%BC%8E/admin", "GET /v1/%"+strings.Repeat("25", 20)+"2e", "GET a:/../v1",
		"POST /repos/x/y/issues", "POST /repos/x%2Fy/issues", "POST /repos/x%252Fy/issues", "POST /repos//issues", "POST /repos/x;/issues", "POST /repos/x%3F/issues",
		"POST /repos/x%23/issues", "POST /repos/../issues", "POST /repos/x/issues/", "PUT /files/a.php%00.json", "PUT /files/a.php;.json", "GET /p/a/b", "DELETE /b/other")
	judge(t, limitsOf(t, false, "GET /*"), true, "GET /", "GET /a/../b")
}

func TestOverridesCount(t *testing.T) {
	l := limitsOf(t, false, "GET /v1/*", "POST /v1/*", "PUT /v1/mine", "WEBSOCKET /v1/live")
	judge(t, l, true, "POST /v1/mine\nX-HTTP-Method-Override: put", "GET /v1/a?method=card&payment_method=delete", "GET /v1/a\nX-Original-URL: /v1/b",
		"GET /v1/live\nUpgrade: websocket", "PUT /v1/mine\nX-Amz-Copy-Source: v1/a?versionId=1", "GET /v1/a\nDestination: https://api.example/v1/b")
	judge(t, l, false, "POST /v1/a\nX-HTTP-Method-Override: DELETE", "GET /v1/a\nX-HTTP-Method: DELETE", "GET /v1/a\nX_Method_Override: DELETE",
		"POST /v1/a\nX-Method-Override: GET\nX-Method-Override: DELETE", "POST /v1/a\nX-Method-Override: GET, DELETE", "DELETE /v1/a\nX-Method-Override: GET",
		"POST /v1/a?_method=delete", "POST /v1/a?a=1;%5Fmethod=DELETE", "POST /v1/a?.method=DELETE", "GET /v1/a?method=delete", "GET /v1/a?$httpMethod=DELETE",
		"GET /v1/a\nX-Original-URL: /admin", "GET /v1/a\nX-Rewrite-URL: /v1/../admin", "POST /v1/a\nX-Rewrite-URL: /v1/a?_method=DELETE",
		"GET /v1/a\nUpgrade: websocket", "PUT /v1/mine\nX-Amz-Copy-Source: private/a")
}

func TestReadOnly(t *testing.T) {
	const fetch, aws = "\nContent-Type: application/x-git-upload-pack-request", "\nAuthorization: AWS4-HMAC-SHA256 x"
	l := limitsOf(t, true)
	judge(t, l, true, "GET /a/../b", "HEAD /", "OPTIONS /", "POST /a.git/git-upload-pack"+fetch, "GET /?action=list", "GET /bucket?list-type=2"+aws)
	judge(t, l, false, "POST /", "DELETE /a", "GET /a?_method=POST", "GET /a\nUpgrade: websocket", "POST /a.git/git-receive-pack"+fetch, "POST /a.git/git-upload-pack",
		"POST /a/git-upload-pack?delete"+fetch, "POST /delete;/git-upload-pack"+fetch, "POST /a/git-upload-pack\nX-Original-URL: /delete"+fetch,
		"POST /a/git-upload-pack"+fetch+aws, "GET /?Action=DeleteUser"+aws, "GET /\nX-Amz-Target: DynamoDB_20120810.DeleteTable"+aws)
	judge(t, limitsOf(t, true, "* /v1/*"), false, "POST /v1/a", "GET /v2/a")
}

func TestAFieldThatOverridesTheMethodStopsABodyOfAnySize(t *testing.T) {
	const form, json, parts = "application/x-www-form-urlencoded", "application/json", "multipart/form-data; boundary=b"
	part := func(name, value string) string {
		return "--b\r\nContent-Disposition: form-data; " + name + "\r\n\r\n" + value + "\r\n"
	}
	l := limitsOf(t, false, "POST /a", "PUT /a")
	for _, c := range []struct {
		kind, body string
		allowed    bool
	}{
		{form, "a=PAD&_method=put&Method=GET", true},
		{form, "a=PAD&_method=DELETE", false},
		{form, "a=PAD&+%20%5fmethod=%44ELETE&b=1", false},
		{"", "a=PAD&_method=DELETE", false},
		{"text/plain", "a=PAD&_method=DELETE", true},
		{json, `{"a":"PAD\",\"_method\":\"DELETE","method":"delete","b":{"_method":"DELETE"}}`, true},
		{json, `{"a":["PAD\\"],"\u005fmethod" : "DELETE"}`, false},
		{json, "{\x00\"\x00PAD", false},
		{parts, part(`name="f"; filename="_method"`, `PAD<input name="_method">`) + part(`name="_method"`, "PUT") + "--b--\r\n", true},
		{parts, part(`name="f"`, "PAD") + part("\r\n NAME=_method", "DELETE") + "--b--\r\n", false},
		{parts, part(`name="f"`, "PAD") + part("name*=utf-8''%5Fmethod", "DELETE") + "--b--\r\n", false},
	} {
		for _, pad := range []int{1, 3 * smallBody} {
			for _, coding := range []string{"", "gzip"} {
				body := []byte(strings.Replace(c.body, "PAD", strings.Repeat("x", pad), 1))
				if coding != "" {
					var packed bytes.Buffer
					w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
					_, _ = w.Write(body)
					_ = w.Close()
					body = packed.Bytes()
				}
				r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/a", bytes.NewReader(body))
				r.Header = http.Header{"Content-Type": {c.kind}, "Content-Encoding": {coding}}
				var passed []byte
				err := l.CheckBody(r, func(why error) error { return why })
				if err == nil {
					passed, err = io.ReadAll(r.Body)
				}
				if (err == nil) != c.allowed || bytes.Equal(passed, body) != c.allowed {
					t.Errorf("%q, padded by %d, %s: passed %d of %d bytes, %v", c.body, pad, coding, len(passed), len(body), err)
				}
			}
		}
	}
}

func TestRules(t *testing.T) {
	for _, text := range []string{"", "GET", "/v1", "GET v1", "GET https://a.example/", "GET,POST /a", "GET /a b", "GET /a?b", "GET /a/../b", "GET /a//b", "GET /a/**", "GET /100%", "GET /\x1b"} {
		if _, err := ParseRule(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
	l := limitsOf(t, false, "GET /v1/*", "* /b")
	for text, want := range map[string]bool{"GET /v1/*": true, "HEAD /v1/a/*": true, "PUT /b": true, "GET /v1/": false, "GET /*": false, "* /v1/a": false, "GET /b/*": false} {
		if rule, _ := ParseRule(text); l.Covers(rule) != want {
			t.Errorf("covering %q should be %v", text, want)
		}
	}
}
