package clients

import (
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// given returns the environment of a command whose key is bound to host.
func given(t *testing.T, env map[string]string, host string) map[string]string {
	t.Helper()
	dir := t.TempDir()
	route := Route{URL: "http://for-" + host, Keys: []Key{{Name: "K", Placeholder: "made-up", Hosts: []Host{{host, "443"}}}}}
	setup := Setup{
		Route: route.Inside(Outer(env)), Env: env,
		Write: func(name string, data []byte) (string, error) {
			return filepath.Join(dir, name), os.WriteFile(filepath.Join(dir, name), data, 0o600)
		},
		ListenWithoutAuth: func(map[string]string) (string, error) { return "1234", nil },
	}
	added, err := setup.Variables()
	if err != nil {
		t.Fatal(err)
	}
	after := map[string]string{}
	maps.Copy(after, env)
	for _, pair := range added {
		name, value, _ := strings.Cut(pair, "=")
		after[name] = value
	}
	return after
}

func TestOnlyWhatCoversABoundHostLeavesNoProxy(t *testing.T) {
	const own = "http://corporate"
	for _, c := range []struct{ host, plain, exempt, wantPlain, wantExempt string }{
		{"api.example", "", "", "", "localhost,127.0.0.1,::1,127.0.0.0/8"},
		{"x.localhost", "", "", "", "127.0.0.1,::1,127.0.0.0/8"},
		{"127.0.0.1", "", "127.0.0.0/8", "", "localhost,::1"},
		{"api.example", own, "a.test, .b.test", own, "a.test,.b.test"},
		{"api.example", own, "a.test,.EXAMPLE:80", "http://for-api.example", "a.test"},
		{"api.example", own, "*", "http://for-api.example", "localhost,127.0.0.1,::1,127.0.0.0/8"},
		{"*.b.test", own, "a.b.test,c.test", "http://for-*.b.test", "c.test"},
	} {
		env := given(t, map[string]string{"http_proxy": c.plain, "NO_PROXY": c.exempt}, c.host)
		if env["http_proxy"] != c.wantPlain || env["no_proxy"] != c.wantExempt || env["NO_PROXY"] != c.wantExempt {
			t.Errorf("%v: got %q and %q", c, env["http_proxy"], env["no_proxy"])
		}
	}
}

func TestAnInnerCommandTakesOverFromTheOuter(t *testing.T) {
	outer := given(t, map[string]string{"NODE_OPTIONS": "--own", "GIT_CONFIG_COUNT": "2"}, "a.example")
	outer["NODE_OPTIONS"] += " --more"
	inner := given(t, outer, "b.example")
	if route := Outer(inner); !route.Covers("a.example", "443") || !route.Covers("b.example", "443") {
		t.Errorf("the route is %v", route)
	}
	if options := inner["NODE_OPTIONS"]; strings.Count(options, "--require") != 1 || !strings.HasSuffix(options, `" --own --more`) || inner["GIT_CONFIG_COUNT"] != "3" {
		t.Errorf("got %s, and %s settings for git", options, inner["GIT_CONFIG_COUNT"])
	}
	outer["https_proxy"] = "http://another"
	if route := Outer(outer); route.URL != "" {
		t.Errorf("a proxy that the command has left is still used: %v", route)
	}
}

func TestAJVMKeepsItsRootsOrIsLeftAlone(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	roots := [][]byte{server.Certificate().Raw}
	store := filepath.Join(t.TempDir(), "own roots")
	options := `-Dhttp.nonProxyHosts=*.example|a.test '-Djavax.net.ssl.trustStore=` + store + `'`
	for _, content := range [][]byte{keyStoreOf(roots, "made-up"), []byte("\x30\x82\xff encrypted \x30")} {
		if err := os.WriteFile(store, content, 0o600); err != nil {
			t.Fatal(err)
		}
		got := given(t, map[string]string{"JAVA_TOOL_OPTIONS": options}, "api.example")["JAVA_TOOL_OPTIONS"]
		if certificatesInKeyStore(content) == nil {
			if got != options {
				t.Errorf("with roots that cannot be read, got %s", got)
			}
			continue
		}
		properties := javaProperties(got)
		extended, _ := os.ReadFile(properties["javax.net.ssl.trustStore"])
		if !slices.EqualFunc(certificatesInKeyStore(extended), roots, slices.Equal) || properties["https.proxyPort"] != "1234" || properties["http.nonProxyHosts"] != "a.test|localhost" {
			t.Errorf("got %s", got)
		}
	}
}
