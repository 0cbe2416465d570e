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

// selfSigned returns the listeners' certificate, for the URL's hosts and the loopback names that may replace them.
func selfSigned(hosts []string) (*tls.Certificate, error) {
	names := []string{"localhost", "127.0.0.1", remoteLoopbackAddress}
	for _, host := range hosts {
		name, _ := splitHost(host)
		names = append(names, name)
	}
	return certs.NewServer(nil, names...)
}

// libpqRoots returns the path of libpq's default root certificate file.
func libpqRoots() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "postgresql", "root.crt")
	}
	return filepath.Join(os.Getenv("HOME"), ".postgresql", "root.crt")
}

// Roots returns the CA bundles that make clients trust the listeners, by the variable that should name each. Each
// bundle also has the roots that the variable gave in env.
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
	// With this file, libpq also verifies under sslmode=require, so it is set only if needed.
	before := read(cmp.Or(env["PGSSLROOTCERT"], libpqRoots()))
	if before == nil && verifies {
		before = system
	}
	if before != nil || verifies {
		roots["PGSSLROOTCERT"] = slices.Concat(before, own, servers) // a keygrant inside checks the servers against it
	}
	return roots
}

// CheckProven returns an error unless binding the URL is certain not to break its clients. It contacts no server, so
// the URL itself must demand a certificate that keygrant can verify, which makes every login method safe.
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
		return errors.New("its server may have a private CA, which needs --ca")
	}
	for _, host := range t.hosts {
		name, _ := splitHost(host)
		if isLoopback(host) {
			return errors.New("a local server's certificate can be verified only with --ca")
		}
		if isAddress(name) || !CanMapNames() || !hasNamespaces() {
			return errors.New("a command here could mistake its server for a local one")
		}
	}
	return nil
}
