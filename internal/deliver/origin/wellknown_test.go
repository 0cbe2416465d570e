package origin

import (
	"strings"
	"testing"

	"keygrant/internal/deliver/httpproxy"
)

func TestABoundWellKnownKeyGoesOnlyIntoItsProvidersHeader(t *testing.T) {
	const token = "ghp_madeUp0123456789madeUp0123456789abcd"
	hosts := []string{"mcp.localhost"}
	bound := httpproxy.Secret{Value: token, Hosts: hosts}
	for _, c := range []struct {
		secret     httpproxy.Secret
		path, want string
		headers    []string
	}{
		{secret: bound, headers: []string{"Authorization: Bearer $T"}},
		{secret: httpproxy.Secret{Value: token}, headers: []string{"User-Agent: $T"}},
		{secret: httpproxy.Secret{Value: "another-shape-0123", Hosts: hosts}, headers: []string{"User-Agent: $T"}},
		{secret: bound, headers: []string{"User-Agent: $T"}, want: "not put into the header User-Agent"},
		{secret: bound, headers: []string{"Authorization: Bearer theirs $T"}, want: "only credential"},
		{secret: bound, headers: []string{"Authorization: $T"}, path: "/user/keys", want: "creates a credential"},
	} {
		target, err := Parse("https://mcp.localhost"+c.path, c.headers)
		if err != nil {
			t.Fatal(err)
		}
		c.secret.Name = "T"
		got := ""
		if _, err := target.Open(map[string]httpproxy.Secret{"T": c.secret}, httpproxy.Config{}); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, token) {
			t.Errorf("%q: got %q", c.headers, got)
		}
	}
}
