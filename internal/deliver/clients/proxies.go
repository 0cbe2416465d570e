package clients

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Getenv returns a proxy variable, which may be spelled in either case.
func Getenv(env map[string]string, name string) string {
	return cmp.Or(env[strings.ToLower(name)], env[name])
}

func (s *Setup) setBothCases(name, value string) {
	s.set(name, value)
	s.set(strings.ToLower(name), value)
}

// loopback is the usual names of this machine.
var loopback = []string{"localhost", "127.0.0.1", "::1"}

// setProxies sends HTTPS to the proxy. NO_PROXY cannot mean "all hosts but these", so it has only its old entries and loopback.
func (s *Setup) setProxies() {
	s.setBothCases("HTTPS_PROXY", s.Route.URL)
	plain := cmp.Or(Getenv(s.Env, "HTTP_PROXY"), Getenv(s.Env, "ALL_PROXY"))
	before := strings.FieldsFunc(Getenv(s.Env, "NO_PROXY"), func(r rune) bool { return r == ',' || r == ' ' })
	exempt := slices.DeleteFunc(slices.Clone(before), s.Route.bypassesProxy)
	if plain != "" && len(exempt) < len(before) {
		// Hosts that were removed from NO_PROXY would now go to the user's proxy. keygrant's proxy follows the original list.
		s.setBothCases("HTTP_PROXY", s.Route.URL)
	}
	if plain == "" && Getenv(s.Env, "HTTPS_PROXY") == "" || slices.Contains(before, "*") {
		for _, name := range append(slices.Clip(loopback), "127.0.0.0/8") {
			if !s.Route.bypassesProxy(name) && !slices.Contains(exempt, name) {
				exempt = append(exempt, name)
			}
		}
	}
	s.setBothCases("NO_PROXY", strings.Join(exempt, ","))
}

// bypassesProxy reports whether any client could match an entry of NO_PROXY to a bound host. Some ignore the port, and
// wget compares bare suffixes.
func (r Route) bypassesProxy(entry string) bool {
	if host, _, err := net.SplitHostPort(entry); err == nil {
		entry = host
	}
	entry = strings.ToLower(strings.Trim(entry, "*.[]"))
	network, _ := netip.ParsePrefix(entry)
	return slices.ContainsFunc(r.hosts(), func(h Host) bool {
		address, _ := netip.ParseAddr(h.Name)
		return strings.HasSuffix(h.Name, entry) || h.Matches(entry, h.Port) || network.Contains(address)
	})
}
