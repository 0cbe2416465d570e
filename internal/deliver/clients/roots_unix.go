//go:build unix

package clients

import (
	"bytes"
	"context"
	"crypto/x509"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"keygrant/internal/deliver/certs"
)

// systemRoots returns the system's trusted certificates as PEM.
func systemRoots() []byte {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if roots := readCertificates(path); roots != nil {
			return append(roots, keychainRoots()...)
		}
	}
	return nil
}

// keychainRoots returns the CAs that were added to a Mac's keychains, such as a company's. /etc/ssl/cert.pem lacks those.
var keychainRoots = sync.OnceValue(func() []byte {
	if runtime.GOOS != "darwin" {
		return nil
	}
	return rootsFrom("/usr/bin/security")
})

// rootsFrom returns the keychains' root CAs that the program security verifies. A keychain also holds untrusted ones.
func rootsFrom(security string) (roots []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	all, _ := exec.CommandContext(ctx, security, "find-certificate", "-a", "-p").Output()
	for _, der := range certs.Decode(all) {
		c, err := x509.ParseCertificate(der)
		if err != nil || !c.IsCA {
			continue
		}
		if text := certs.Encode(der); bytes.Equal(c.RawIssuer, c.RawSubject) && verifies(ctx, security, text) {
			roots = append(roots, text...)
		}
	}
	return roots
}

func verifies(ctx context.Context, security string, certificate []byte) bool {
	f, err := os.CreateTemp("", "keygrant-ca-")
	if err != nil {
		return false
	}
	defer os.Remove(f.Name())
	defer f.Close()
	_, err = f.Write(certificate)
	return err == nil && exec.CommandContext(ctx, security, "verify-cert", "-q", "-l", "-L", "-c", f.Name()).Run() == nil
}
