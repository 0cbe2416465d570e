//go:build unix

package clients

// systemRoots returns the system's trusted certificates as PEM.
func systemRoots() []byte {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if roots := readCertificates(path); roots != nil {
			return roots
		}
	}
	return nil
}
