package origin

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"keygrant/internal/deliver/httpproxy"
)

func TestOnlyARedirectWithinTheOriginIsFollowed(t *testing.T) {
	other := newSite(t, (*httptest.Server).Start)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.Header().Set("Location", r.URL.Query().Get("to"))
			w.WriteHeader(status)
		}
		fmt.Fprint(w, r.Method, r.URL.Path, string(body), r.Header.Get("Authorization") == "Bearer "+value)
	}))
	defer server.Close()
	for _, c := range []struct{ method, status, to, want string }{
		{"POST", "307", "/mcp/", "200 POST/mcp/{}true"},
		{"POST", "308", server.URL + "/v2", "200 POST/v2{}true"},
		{"GET", "301", "mcp/", "200 GET/mcp/{}true"},
		{"POST", "303", "/mcp/", "303"}, // it has been acted on
		{"POST", "307", "", "307"},      // a loop
		{"POST", "307", other.URL, "307"},
		{"POST", "307", strings.Replace(server.URL, "http", "https", 1), "307"},
		{"POST", "307", strings.Replace(server.URL, "//", "//user@", 1), "307"},
	} {
		target, err := Parse(server.URL+"/mcp?status="+c.status+"&to="+c.to, []string{"Authorization: Bearer $T"})
		if err != nil {
			t.Fatal(err)
		}
		transport, err := target.Open(map[string]httpproxy.Secret{"T": {Name: "T", Value: value}}, httpproxy.Config{})
		if err != nil {
			t.Fatal(err)
		}
		r, _ := http.NewRequestWithContext(t.Context(), c.method, "", strings.NewReader("{}"))
		r.GetBody = nil // as for a tool call
		response, err := transport.RoundTrip(r)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		transport.Close()
		expect(t, fmt.Sprintf("%d %s", response.StatusCode, body), c.want)
	}
	other.hasHeard(t)
}
