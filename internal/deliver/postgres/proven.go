package postgres

import (
	"errors"
	"os"
)

// CheckProven returns why a URL that can be bound is not sure to behave as before once it is. It contacts no server,
// so only the URL can say that its server has a certificate that keygrant can verify, and over which any login is safe.
// hasNamespaces reports whether commands here get a mount namespace.
func CheckProven(url string, hasNamespaces func() bool) error {
	t, err := parse(url)
	if err != nil {
		return err
	}
	_, noOwnRoots := os.Stat(libpqRoots())
	switch {
	case t.mode != verifyFull:
		return errors.New("it lacks sslmode=verify-full, so keygrant may refuse its server's certificate or login")
	case t.rootFile != "", noOwnRoots == nil:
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
