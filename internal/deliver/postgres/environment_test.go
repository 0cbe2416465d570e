package postgres

import (
	"crypto/tls"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAVariableCanOnlyTightenTheLogin(t *testing.T) {
	secure, ca := testCertificate()
	another, err := selfSigned(nil)
	must(t, err)
	file, otherFile := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(file, []byte(ca), 0o600))
	must(t, os.WriteFile(otherFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: another.Leaf.Raw}), 0o600))
	for _, c := range []struct {
		url, ca, variable string
		tls               *tls.Config
		want              string
	}{
		{"127.0.0.1:PORT", "", "PGSSLMODE=require", nil, "does not offer TLS"},
		{"127.0.0.1:PORT", "", "PGSSLMODE=require", secure, "ready"},
		{"127.0.0.1:PORT?sslmode=disable", "", "PGSSLMODE=require", nil, "ready"},
		{"127.0.0.1:PORT", "", "PGSSLMODE=verify-full", secure, "--ca"},
		{"127.0.0.1:PORT", "", "PGREQUIREAUTH=scram-sha-256", nil, "require_auth"},
		{"127.0.0.1:PORT", "", "PGCHANNELBINDING=require", secure, "channel binding"},
		{"127.0.0.1:PORT?sslmode=require", "", "PGSSLROOTCERT=" + file, secure, "ready"},
		{"127.0.0.1:PORT?sslmode=require", "", "PGSSLROOTCERT=" + otherFile, secure, "cannot be verified with PGSSLROOTCERT"},
		{"127.0.0.1:PORT?sslmode=verify-full", "", "PGSSLROOTCERT=" + file, secure, "--ca"},
		{"127.0.0.1:PORT", "", "PGPORT=1", nil, "ready"},
		{"db.localhost:PORT", ca, "PGSSLMODE=disable", nil, "does not offer TLS"},
		{"db.localhost:PORT", ca, "PGSSLMODE=verify-ca", secure, "not db.localhost"},
	} {
		r := start(t, strings.Replace(c.url, "PORT", fakeServer(t, c.tls, welcome), 1), c.ca, c.variable)
		if _, got := r.logIn(protocol3, "user app", r.Password); !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.url, c.variable, got, c.want)
		}
	}
}

func TestAVariableThatCannotBeHonouredStopsTheCommand(t *testing.T) {
	secret := Secret{Name: "DB", URL: "postgres://app:made-up@localhost/shop", Hosts: []string{"localhost"}, AllowRaw: true}
	for _, variable := range []string{"PGPORT=5433", "PGHOSTADDR=127.0.0.2", "PGSERVICE=a", "PGSSLCERT=a", "PGSSLCRL=a", "PGGSSENCMODE=require", "PGSSLMODE=odd"} {
		name, _, _ := strings.Cut(variable, "=")
		_, err := Start(secret, Config{Env: []string{variable}})
		if err == nil || !strings.Contains(err.Error(), name) || !strings.HasSuffix(err.Error(), "--raw DB") {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}
