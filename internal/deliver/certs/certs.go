// Package certs makes, reads and verifies the X.509 certificates of the proxies. Private keys stay in memory.
package certs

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
	"time"
)

// NewCA returns a self-signed CA.
func NewCA() (*tls.Certificate, error) {
	template := &x509.Certificate{IsCA: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign}
	return create("keygrant, for one run", template, nil)
}

// NewServer returns a server certificate for host names and IP addresses. It is self-signed if ca is nil.
func NewServer(ca *tls.Certificate, hosts ...string) (*tls.Certificate, error) {
	template := &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if ca != nil { // a self-signed certificate is its own issuer, which this usage would forbid
		template.KeyUsage = x509.KeyUsageDigitalSignature
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	// OpenSSL looks up a root by its subject, so each one must differ.
	return create("keygrant "+rand.Text(), template, ca)
}

// create makes a key and a certificate for it, which is self-signed if issuer is nil.
func create(name string, template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: name}, true
	template.SubjectKeyId = []byte(rand.Text()[:20]) // Python 3.13 requires one
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().AddDate(1, 0, 0)
	issuer = cmp.Or(issuer, &tls.Certificate{Leaf: template, PrivateKey: key})
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, &key.PublicKey, issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Encode returns DER certificates as PEM. It returns nil if there are none.
func Encode(certificates ...[]byte) (text []byte) {
	for _, der := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}

// Decode returns the certificates in PEM text as DER. It skips other blocks, such as private keys.
func Decode(text []byte) (certificates [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// Filter returns PEM text without everything that is not a certificate.
func Filter(text []byte) []byte { return Encode(Decode(text)...) }

// Verify checks a server's chain against roots, or the system's roots if that is nil. An empty name accepts any host.
func Verify(chain []*x509.Certificate, roots *x509.CertPool, name string) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, DNSName: name})
	return err
}
