package origin

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"keygrant/internal/deliver/httpproxy"
)

const value = "made-up/7x+Qz81 kLmN"

func TestParseRefusesWithTheWayOutAndQuotesNothing(t *testing.T) {
	const site, typed = "https://a.example/mcp", "typed0in0here"
	known := "ghp_" + strings.Repeat(typed, 3)
	for _, c := range []struct{ url, header, want string }{
		{site, "Authorization: Bearer $T", ""},
		{site + "/${T}x?api_key=$U&page=12345678", "X-Toolsets: repos, issues", ""},
		{"http://localhost:3000", "X-Use-Token: true", ""},
		{"HTTP://[::1]/mcp", "", ""},
		{"http://a.localhost/mcp", "", ""},
		{"a.example/mcp", "", "must be like"},
		{"ws://a.example/mcp", "", "must be like"},
		{site + "#" + typed, "", "no #"},
		{"https:///mcp", "", "malformed"},
		{"https://a.example:99999/", "", "malformed"},
		{site + "/%zz" + typed, "", "malformed"},
		{"http://a.example/mcp", "", "https://"},
		{"http://localhost.a.example/mcp", "", "https://"},
		{"http://0.0.0.0/mcp", "", "https://"},
		{"https://а.example/mcp", "", "xn--"},
		{`https://a.example\.b.example/`, "", "backslash"},
		{"https://$T.a.example/", "", "written out"},
		{"https://me:" + typed + "@a.example/", "", "Authorization: Basic $NAME"},
		{site + "?apiKey=" + typed, "", "$NAME in its place"},
		{site + "/" + known, "", "$NAME in its place"},
		{site, "Authorization: Bearer " + typed, "single quotes"},
		{site, "Authorization: Bearer ", "single quotes"}, // a shell expanded it
		{site, "X-Other: " + known, "single quotes"},
		{site, typed, "on one line"},
		{site, "A: b\r\nHost: " + typed, "on one line"},
		{site, "host: b.example", "keygrant sets the header"},
	} {
		var headers []string
		if c.header != "" {
			headers = []string{c.header}
		}
		_, err := Parse(c.url, headers)
		if text := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(text, c.want) || strings.Contains(text, typed) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// A site notes each request, redirects those for /moved, and breaks the protocol for /garbled.
type site struct {
	*httptest.Server
	mu    sync.Mutex
	heard []string
}

func newSite(t *testing.T, start func(*httptest.Server)) *site {
	s := &site{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.heard = append(s.heard, r.Method+" "+r.RequestURI+" "+r.Header.Get("Authorization"))
		if r.URL.Path == "/garbled" {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", r.Header.Get("Authorization"))
			_ = conn.Close()
		}
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *site) hasHeard(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.heard, "\n"); got != strings.Join(want, "\n") {
		t.Errorf("the site heard %q, want %q", got, want)
	}
}

// send returns the status of one request, or the error at any step.
func send(t *testing.T, address, method, relative string, secrets map[string]httpproxy.Secret) string {
	target, err := Parse(address, []string{"Authorization: Bearer $T$$"})
	if err != nil {
		t.Fatal(err)
	}
	transport, err := target.Open(secrets, httpproxy.Config{})
	if err != nil {
		return err.Error()
	}
	defer transport.Close()
	r, _ := http.NewRequestWithContext(t.Context(), method, relative, nil)
	response, err := transport.RoundTrip(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprint(response.Status, response.Request.Header, response.Request.URL)
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || strings.Contains(got, "Qz81") {
		t.Errorf("got %q, want %q and no value", got, want)
	}
}

func TestAValueGoesOnlyToTheOrigin(t *testing.T) {
	s, other := newSite(t, (*httptest.Server).Start), newSite(t, (*httptest.Server).Start)
	secrets := map[string]httpproxy.Secret{"T": {Name: "T", Value: value}}
	expect(t, send(t, s.URL+"/s/$T?k=$T", "POST", "", secrets), "200")
	expect(t, send(t, s.URL+"/moved", "POST", "", secrets), "200")
	expect(t, send(t, s.URL+"/sse", "POST", s.URL+"/messages?id=1", secrets), "200")
	for _, elsewhere := range []string{other.URL, strings.TrimPrefix(other.URL, "http:"), strings.Replace(s.URL, "http", "https", 1)} {
		expect(t, send(t, s.URL, "POST", elsewhere, secrets), "another origin")
	}
	expect(t, send(t, s.URL, "POST", "", map[string]httpproxy.Secret{"T": {Name: "T", Value: value + "\n"}}), "line break")
	const bearer = " Bearer " + value + "$"
	s.hasHeard(t, "POST /s/made-up%2F7x+Qz81%20kLmN?k=made-up%2F7x%2BQz81+kLmN"+bearer, "POST /moved"+bearer, "POST /elsewhere"+bearer,
		"POST /messages?id=1"+bearer)
	other.hasHeard(t)
	expect(t, send(t, s.URL+"/garbled", "POST", "", secrets), "malformed")
}

func TestABoundValueKeepsItsHostsLimitsAndAuthority(t *testing.T) {
	s := newSite(t, (*httptest.Server).StartTLS)
	host := s.Listener.Addr().String()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	bound := httpproxy.Secret{Name: "T", Value: value, Hosts: []string{host}, CA: ca, Allow: []string{"POST /mcp"}}
	with := func(change func(*httpproxy.Secret)) map[string]httpproxy.Secret {
		changed := bound
		change(&changed)
		return map[string]httpproxy.Secret{"T": changed, "U": {Name: "U", Value: value + "2"}}
	}
	same := with(func(*httpproxy.Secret) {})
	expect(t, send(t, s.URL+"/mcp", "POST", "", same), "200")
	expect(t, send(t, s.URL+"/mcp", "DELETE", "", same), "may not be used for DELETE")
	expect(t, send(t, s.URL+"/mcp", "POST", "/other", same), "may not be used for POST")
	expect(t, send(t, s.URL+"/mcp?k=$T", "POST", "", same), "--query")
	expect(t, send(t, s.URL+"/$T", "POST", "", same), "URL's path")
	expect(t, send(t, "http://"+host+"/mcp", "POST", "", same), "only over HTTPS")
	expect(t, send(t, s.URL+"/mcp", "POST", "", with(func(b *httpproxy.Secret) { b.Hosts = []string{"a.example"} })), "--host a.example,"+host)
	expect(t, send(t, s.URL+"/mcp", "POST", "", with(func(b *httpproxy.Secret) { b.CA = "" })), "cannot verify")
	// An agent can store a secret of its own with any CA, which must not vouch for another.
	expect(t, send(t, s.URL+"/mcp?k=$U", "POST", "", same), "cannot verify")
	s.hasHeard(t, "POST /mcp Bearer "+value+"$")
}
