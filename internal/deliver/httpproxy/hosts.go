package httpproxy

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"keygrant/internal/deliver/certs"
	"keygrant/internal/deliver/clients"
	"keygrant/internal/lazy"
)

// splitHostPort returns a host in lower case, and its port, which is 443 if it has none.
func splitHostPort(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), cmp.Or(port, "443")
}

// HostAndPort returns a URL's host in lower case, with its scheme's port if it names none.
func HostAndPort(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

var hostName = lazy.Regexp(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)

// ParseHost validates name, *.name or name:port, and returns the normal form that is stored and shown.
func ParseHost(text string) (string, error) {
	host, port := splitHostPort(strings.TrimSpace(text))
	name, wild := strings.CutPrefix(host, "*.")
	var err error
	if _, notAddress := netip.ParseAddr(host); notAddress != nil {
		if name, err = idna.Lookup.ToASCII(name); !hostName().MatchString(name) {
			err = notAddress
		}
	}
	n, badPort := strconv.ParseUint(port, 10, 16)
	if cmp.Or(err, badPort) != nil || n == 0 || len(name) > 253 {
		return "", fmt.Errorf("%.100q is not a host: write api.example.com, *.example.com or api.example.com:8443, "+
			"with no scheme or path", text)
	}
	if wild && !strings.Contains(name, ".") && name != "localhost" {
		return "", fmt.Errorf("*.%s is too wide: it matches hosts that anybody can register", name)
	} else if wild {
		name = "*." + name
	}
	return strings.TrimSuffix(net.JoinHostPort(name, strconv.FormatUint(n, 10)), ":443"), nil
}

func hostOf(pattern string) clients.Host {
	name, port := splitHostPort(pattern)
	return clients.Host{Name: name, Port: port}
}

// ShareHost reports whether any host matches a pattern in both lists.
func ShareHost(some, others []string) bool {
	for _, other := range others {
		b := hostOf(other)
		for _, one := range some {
			if a := hostOf(one); a == b || a.Matches(b.Name, b.Port) || b.Matches(a.Name, a.Port) {
				return true
			}
		}
	}
	return false
}

// CheckValue returns an error if a value cannot be bound to hosts.
func CheckValue(value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("a value with a line break or a control character cannot go in a header, so it cannot be bound to hosts")
	}
	return nil
}

// ParseCA returns the certificates in a PEM file.
func ParseCA(text string) (string, error) {
	certificates := certs.Filter([]byte(text))
	if !x509.NewCertPool().AppendCertsFromPEM(certificates) {
		return "", errors.New("it holds no PEM certificate")
	}
	return string(certificates), nil
}
