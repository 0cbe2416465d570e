package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/origin"
	"keygrant/secrets"
)

// A Remote is an MCP server that is reached over HTTP. It gets the secrets that Target mentions, and no others.
type Remote struct {
	Name       string
	Target     *origin.Target
	Dir        string
	Env, Names []string
}

// ForRemote plans the connection to a remote server. It refuses a bound secret that may not go there.
func ForRemote(in Input, r Remote) (*Plan, error) {
	p, err := begin(in, r.Dir, r.Env, query{names: r.Names})
	p.Server = r.Name
	if err != nil {
		return p, err
	}
	named, err := r.names()
	if err == nil {
		err = p.newChooser().bindAll(named, nil)
	}
	if p.NeedsNoApproval = GetsNothing(err); err != nil {
		return p, err
	}
	for _, b := range p.Bindings {
		if p.IsBound(b.Entry) {
			err = cmp.Or(err, r.Target.Admits(b.Var, Restrictions(b.Entry)))
		}
	}
	p.Hosts, p.Pinned = []string{r.Target.Host}, &Pinned{entries: p.Entries}
	return p, err
}

func (r Remote) names() (map[string]string, error) {
	named, err := parseNames(r.Names)
	if err != nil {
		return nil, err
	}
	mentioned := r.Target.Variables()
	for _, variable := range slices.Sorted(maps.Keys(named)) {
		if !slices.Contains(mentioned, variable) {
			return nil, fmt.Errorf("%s would not be sent: put it in a header, as in --header 'Authorization: Bearer $%[1]s'", variable)
		}
	}
	all, err := parseNames(mentioned)
	if err == nil {
		maps.Copy(all, named)
	}
	return all, err
}

// Restrictions returns where a bound secret may go.
func Restrictions(e secrets.Entry) httpproxy.Secret {
	address := e.Address()
	if e.IsShared() {
		address = secrets.SharedPrefix + e.Name // a project may have one of that name
	}
	return httpproxy.Secret{
		Name: e.Name, Address: address,
		Hosts: e.Hosts, CA: e.CA, Query: e.Query, Body: e.Body, Allow: e.Allow, ReadOnly: e.ReadOnly, AllowRaw: e.AllowRaw,
	}
}
