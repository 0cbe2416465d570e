//go:build unix

package clients

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
)

// A script stands in for macOS's security, and answers as its manual says.
func TestOnlyTheKeychainsTrustedCAsBecomeRoots(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	certificate := func(name string, isCA bool) string {
		c := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: isCA, BasicConstraintsValid: true}
		der, err := x509.CreateCertificate(rand.Reader, c, c, public, private)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	company, distrusted, leaf := certificate("company", true), certificate("distrusted", true), certificate("leaf", false)
	script := "#!/bin/sh\ncase $1 in\nfind-certificate) echo '" + distrusted + leaf + company + "' ;;\n" +
		"verify-cert) [ \"$(cat \"$6\")\n\" != '" + distrusted + "' ] ;;\nesac\n"
	security := filepath.Join(t.TempDir(), "security")
	if err := os.WriteFile(security, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := string(rootsFrom(security)); got != company {
		t.Errorf("got\n%s\nwant\n%s", got, company)
	}
}
