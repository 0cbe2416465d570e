package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"keygrant/internal/deliver/clients"
	"keygrant/internal/lazy"
)

const defaultPort = "5432"

// A target is a parsed URL. Errors never quote the URL, because a misparsed password can be in any part.
type target struct {
	user, password string
	// hosts are each name:port.
	hosts []string
	// portless is set if any host has no port in the URL.
	portless bool
	// settings are its parameters about the login.
	settings map[string]string
	written  urlParts
	security
}

// ErrHTTPOnly is returned for a URL that is bound with options that apply only to HTTP.
var ErrHTTPOnly = errors.New("--allow, --read-only, --query and --body are for HTTP, not for a PostgreSQL URL: " +
	"to limit what it may do, use a database role with fewer privileges")

var errAmbiguous = errors.New("it is not clear where its password ends: " +
	"write @ / ? # and % within its parts as %40 %2F %3F %23 and %25")

// IsURL reports whether a value is a postgres:// or postgresql:// URL, with or without SQLAlchemy's +driver.
func IsURL(value string) bool {
	return urlScheme().MatchString(value)
}

var urlScheme = lazy.Regexp(`^(?i:postgres(ql)?)(\+[^ \t\r\n:/@]*)?://`)

// Hosts returns the hosts, as name:port, that a URL would be bound to, or the reason that it cannot be bound.
func Hosts(value string) ([]string, error) {
	t, err := parse(value)
	if err != nil {
		return nil, err
	}
	return slices.Compact(slices.Sorted(slices.Values(t.hosts))), nil
}

// Check returns an error if a URL cannot be bound to these hosts. A bound host with no port matches any port.
func Check(value string, bound []string) error {
	hosts, err := Hosts(value)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		if !slices.ContainsFunc(bound, func(pattern string) bool { return covers(pattern, host) }) {
			return fmt.Errorf("the PostgreSQL URL is for %s, which is not among its bound hosts: bind it with --host %s",
				host, strings.Join(hosts, ","))
		}
	}
	return nil
}

func covers(pattern, address string) bool {
	host, port, _ := net.SplitHostPort(address)
	name, boundPort := splitHost(pattern)
	return clients.Host{Name: name, Port: cmp.Or(boundPort, port)}.Matches(host, port)
}

func splitHost(text string) (name, port string) {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		return strings.Trim(text, "[]"), ""
	}
	return name, port
}

func parse(value string) (*target, error) {
	t := &target{}
	if err := t.read(value); err != nil {
		return nil, fmt.Errorf("the PostgreSQL URL cannot be bound: %w", err)
	}
	return t, nil
}

// read parses a URL as libpq does. net/url accepts only one host.
func (t *target) read(value string) error {
	if !IsURL(value) {
		return errors.New("it does not begin with postgres:// or postgresql://")
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) || strings.Contains(value, "%00") {
		return errors.New("it holds a line break or a control character")
	}
	scheme, rest, _ := strings.Cut(value, "://")
	rest, query, _ := strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	t.written = urlParts{scheme, authority[:at+1], authority[at+1:], rest[len(authority):], value[len(scheme+"://"+rest):]}
	if _, err := url.PathUnescape(value); err != nil || strings.ContainsAny(rest[at+1:]+query, "@#") {
		return errAmbiguous
	}
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	var names, ports []string
	for host := range strings.SplitSeq(authority[at+1:], ",") {
		name, port := splitHost(host)
		names, ports = append(names, unescape(name)), append(ports, port)
	}
	settings, err := loginParameters(query)
	if err != nil {
		return err
	}
	t.user, t.password = cmp.Or(settings["user"], unescape(user)), cmp.Or(settings["password"], unescape(password))
	if settings["host"] != "" {
		names = strings.Split(settings["host"], ",")
	}
	if settings["port"] != "" {
		ports = strings.Split(settings["port"], ",")
	}
	t.settings, t.portless = settings, slices.Contains(ports, "")
	if t.hosts, err = addresses(names, ports); err != nil {
		return err
	}
	switch {
	case t.password == "":
		return errors.New("it has no password")
	case t.user == "":
		return errors.New("it names no user")
	}
	t.security, err = securityOf(settings)
	if err == nil && t.mode == disable && !t.isLocal() {
		return errors.New("it turns TLS off, and keygrant logs in to any host but loopback only over verified TLS: use sslmode=verify-full")
	}
	return err
}

// unescape is for a part of a URL whose escapes have been checked.
func unescape(text string) string {
	plain, _ := url.PathUnescape(text)
	return plain
}

// loginParameters returns the query's parameters that affect the login. The client handles the others.
func loginParameters(query string) (map[string]string, error) {
	settings := map[string]string{}
	for parameter := range strings.SplitSeq(query, "&") {
		key, text, _ := strings.Cut(parameter, "=")
		switch key = strings.ToLower(unescape(key)); key {
		case "":
		case "user", "password", "host", "port", "ssl", "sslmode", "requiressl", "sslaccept", "sslrootcert", "sslnegotiation",
			"ssl_min_protocol_version", "channel_binding", "require_auth", "gssencmode":
			if _, repeated := settings[key]; repeated {
				return nil, fmt.Errorf("it gives %s more than once", key)
			}
			settings[key] = unescape(text)
		case "passfile", "sslsni", "sslcompression", "ssl_max_protocol_version", "uselibpqcompat": // none of these asks for more safety
		case "sslcert", "sslkey", "sslpassword", "sslidentity":
			return nil, fmt.Errorf("it has %s, and keygrant does not log in with a client certificate", key)
		case "hostaddr", "service", "servicefile", "socket", "unix_sock", "requirepeer", "sslcrl", "sslcrldir":
			return nil, fmt.Errorf("it has %s, which keygrant does not support", key)
		default:
			if strings.HasPrefix(key, "ssl") || strings.HasPrefix(key, "scram_") || strings.HasPrefix(key, "oauth_") {
				return nil, errors.New("it has a parameter about TLS or logging in that keygrant does not support")
			}
		}
	}
	return settings, nil
}

func addresses(names, ports []string) (hosts []string, err error) {
	if len(ports) == 1 {
		ports = slices.Repeat(ports, len(names))
	}
	if len(ports) != len(names) {
		return nil, errors.New("it has different numbers of hosts and ports")
	}
	wellFormed := regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)
	for i, name := range names {
		name = strings.TrimSuffix(strings.ToLower(name), ".")
		port, badPort := strconv.ParseUint(cmp.Or(ports[i], defaultPort), 10, 16)
		switch {
		case name == "" || name[0] == '/' || name[0] == '@':
			return nil, errors.New("it is for a Unix socket: name a host, such as localhost")
		case !isAddress(name) && !wellFormed.MatchString(name), badPort != nil, port == 0:
			return nil, errors.New("its host or port is not well formed")
		}
		hosts = append(hosts, net.JoinHostPort(name, strconv.FormatUint(port, 10)))
	}
	return hosts, nil
}

func (t *target) isLocal() bool {
	return !slices.ContainsFunc(t.hosts, func(host string) bool { return !isLoopback(host) })
}

// isLoopback reports whether address is localhost or a loopback IP. It uses no DNS, which could then turn verification off.
func isLoopback(address string) bool {
	name, _ := splitHost(address)
	ip, _ := netip.ParseAddr(name)
	return name == "localhost" || ip.IsLoopback()
}
