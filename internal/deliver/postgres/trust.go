package postgres

import (
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"keygrant/internal/deliver/certs"
	"keygrant/internal/deliver/clients"
	"keygrant/internal/sys/disk"
)

// selfSigned returns the listeners' certificate, for the URL's hosts and whatever may stand in for them.
func selfSigned(hosts []string) (*tls.Certificate, error) {
	names := []string{"localhost", "127.0.0.1", remoteStandIn}
	for _, host := range hosts {
		name, _ := splitHost(host)
		names = append(names, name)
	}
	return certs.NewServer(nil, names...)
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
			own, servers = append(own, certs.Encode(p.certificate.Leaf.Raw)...), append(servers, p.secret.CA+"\n"...)
			verifies = verifies || t.mode >= verifyCA && t.rootFile == ""
		}
	}
	if own == nil {
		return nil
	}
	read := func(path string) []byte { return certs.Filter(readRootFile(path, proxies[0].config.Dir)) }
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

// CheckProven returns why a URL that can be bound is not sure to behave as before once it is. It contacts no server,
// so only the URL can say that its server has a certificate that keygrant can verify, and over which any login is safe.
// hasNamespaces reports whether commands here get a mount namespace.
func CheckProven(url string, hasNamespaces func() bool) error {
	t, err := parse(url)
	if err != nil {
		return err
	}
	switch {
	case t.mode != verifyFull:
		return errors.New("it lacks sslmode=verify-full, so keygrant may refuse its server's certificate or login")
	case t.rootFile != "", disk.Exists(libpqRoots()):
		return errors.New("its server may have a CA of its own, which takes --ca")
	}
	for _, host := range t.hosts {
		name, _ := splitHost(host)
		if isLoopback(host) {
			return errors.New("a local server's certificate can be verified only with --ca")
		}
		if isAddress(name) || !CanMapNames() || !hasNamespaces() {
			return errors.New("a command here could take its server for a local one")
		}
	}
	return nil
}
