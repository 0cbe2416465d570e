package deliver

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/deliver/certs"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/lease"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/deliver/scratch"
)

func TestMain(m *testing.M) {
	scratch.Main()
	m.Run()
}

type endlessLeases struct{ lease.Table }

func (endlessLeases) For(life context.Context, _ string) context.Context { return life }

var (
	boundKey      = Secret{Var: "K", Name: "K", Value: []byte("made-up-value"), Bound: &httpproxy.Secret{Hosts: []string{"api.example"}}}
	boundDatabase = Secret{
		Var: "DB", Name: "DB", Value: []byte("postgres://app:made-up@localhost/shop?sslmode=verify-full"),
		Bound: &httpproxy.Secret{Hosts: []string{"localhost"}},
	}
)

func prepare(t testing.TB, env map[string]string, secrets ...Secret) *Delivery {
	t.Helper()
	d, err := Prepare(secrets, httpproxy.Config{Env: env, Leases: endlessLeases{}}, postgres.Config{Leases: endlessLeases{}})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestACommandWithAKeyAndADatabaseTrustsBothProxies(t *testing.T) {
	own, err := certs.NewCA()
	if err != nil {
		t.Fatal(err)
	}
	file := t.TempDir() + "/own.pem"
	if err := os.WriteFile(file, certs.Encode(own.Leaf.Raw), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"SSL_CERT_FILE": file, "NODE_EXTRA_CA_CERTS": file}
	d := prepare(t, env, boundKey, boundDatabase)
	defer d.Close(false)
	for _, pair := range d.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
		text, _ := os.ReadFile(env[name])
		if roots := certs.Decode(text); len(roots) != 3 || !slices.Equal(roots[0], own.Leaf.Raw) {
			t.Errorf("%s has %d certificates, want the user's, the database listener's and the proxy's", name, len(roots))
		}
	}
}

// BenchmarkBoundKey is what a bound key adds to a command that makes no request.
func BenchmarkBoundKey(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		prepare(b, map[string]string{"PATH": os.Getenv("PATH")}, boundKey).Close(false)
	}
}
