package httpproxy

import (
	"keygrant/internal/deliver/certs"
	"keygrant/internal/deliver/clients"
)

// Environment returns the variables that send a command through the proxy and
// have it trust the proxy's CA, as well as all that it trusted before. write
// stores a file for the command, and returns its path.
func (p *Proxy) Environment(write func(name string, data []byte) (string, error)) ([]string, error) {
	route := clients.Route{URL: "http://keygrant:" + p.Token + "@" + p.address, CA: string(certs.Encode(p.ca.Leaf.Raw))}
	for _, s := range p.secrets {
		key := clients.Key{Name: s.Name, Placeholder: s.placeholder, Named: s.Named}
		for _, pattern := range s.Hosts {
			key.Hosts = append(key.Hosts, hostOf(pattern))
		}
		route.Keys = append(route.Keys, key)
	}
	setup := clients.Setup{
		Route: route.Inside(p.upstream.outer.Route), Env: p.config.Env, Write: write, ListenWithoutAuth: p.listenWithoutAuth,
	}
	return setup.Variables()
}
