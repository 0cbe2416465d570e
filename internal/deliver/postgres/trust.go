package postgres

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"keygrant/internal/deliver/clients"
)

// selfSigned returns the listeners' certificate, for the URL's hosts and whatever may stand in for them.
func selfSigned(hosts []string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "keygrant " + rand.Text()}, // OpenSSL finds a root by its subject
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	for _, host := range append([]string{"localhost", "127.0.0.1", remoteStandIn}, hosts...) {
		if name, _ := splitHost(host); isAddress(name) {
			template.IPAddresses = append(template.IPAddresses, net.ParseIP(name))
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, MinVersion: tls.VersionTLS12}, err
}

func (p *Proxy) certificate() []byte { return p.listenerTLS.Certificates[0].Certificate[0] }

func (p *Proxy) certificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.certificate()})
}

// libpqRoots is the file that libpq verifies a server with, if it exists and nothing names another.
func libpqRoots() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "postgresql", "root.crt")
	}
	return filepath.Join(os.Getenv("HOME"), ".postgresql", "root.crt")
}

// Roots returns, by variable, files of certificates with which a client that verifies a server trusts the listeners.
// Each holds what that variable's readers trusted in env too.
func Roots(proxies []*Proxy, env map[string]string) map[string][]byte {
	var own, servers []byte
	verifies := false
	for _, p := range proxies {
		if t := p.target; t.mode >= require || !t.isLocal() {
			own, servers = append(own, p.certificatePEM()...), append(servers, p.secret.CA+"\n"...)
			verifies = verifies || t.mode >= verifyCA && t.rootFile == ""
		}
	}
	if own == nil {
		return nil
	}
	read := func(path string) []byte { return clients.CertificatesIn(readRootFile(path, proxies[0].config.Dir)) }
	system := clients.RootsIn(env["SSL_CERT_FILE"])
	roots := map[string][]byte{
		"NODE_EXTRA_CA_CERTS": slices.Concat(read(env["NODE_EXTRA_CA_CERTS"]), own),
		"SSL_CERT_FILE":       slices.Concat(system, own),
	}
	// Given this file, libpq verifies under sslmode=require too, so it is not set without need.
	before := read(cmp.Or(env["PGSSLROOTCERT"], libpqRoots()))
	if before == nil && verifies {
		before = system
	}
	if before != nil || verifies {
		roots["PGSSLROOTCERT"] = slices.Concat(before, own, servers) // a keygrant inside checks the servers against it
	}
	return roots
}
