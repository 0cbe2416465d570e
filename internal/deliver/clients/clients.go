// Package clients creates the variables and files that make each kind of program use a run's proxy and trust its CA.
// It never sees a value.
//
// Each setting is as narrow as possible, so that requests to other hosts work as before. Nothing here depends on one operating system.
package clients

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"keygrant/internal/deliver/certs"
)

// routeVariable holds the Route for a nested exec, which may be unable to read the command's files.
const routeVariable = "KEYGRANT_PROXY"

// A Route describes a run's proxy and its bound keys.
type Route struct {
	// URL is the proxy's, with its token.
	URL string `json:"url"`
	// CA holds the PEM certificates that verify the proxy.
	CA   string `json:"ca"`
	Keys []Key  `json:"keys"`
	// Changes holds the variables that were set for it.
	Changes map[string]Change `json:"changes"`
}

// A Change is what a variable held without keygrant, and what it holds now.
type Change struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// A Key is a bound secret, as the command knows it.
type Key struct {
	Name        string `json:"name"`
	Placeholder string `json:"placeholder"`
	Hosts       []Host `json:"hosts"`
	// Named is set if the command asked for it by name.
	Named bool `json:"named"`
}

// A Host is a name, or *.name for every name under it, and a port.
type Host struct {
	Name string `json:"name"`
	Port string `json:"port"`
}

// Matches reports whether h matches a host, in lower case, and a port.
func (h Host) Matches(host, port string) bool {
	if suffix, wild := strings.CutPrefix(h.Name, "*"); wild {
		return port == h.Port && host != suffix && strings.HasSuffix(host, suffix)
	}
	return h == Host{host, port}
}

// Covers reports whether the key is bound to a host and port.
func (k Key) Covers(host, port string) bool {
	return slices.ContainsFunc(k.Hosts, func(h Host) bool { return h.Matches(host, port) })
}

// Covers reports whether any key is bound to a host and port.
func (r Route) Covers(host, port string) bool {
	return Key{Hosts: r.hosts()}.Covers(host, port)
}

// Inside returns r plus the CA and keys of an outer command. r's proxy forwards those requests to the outer proxy.
func (r Route) Inside(outer Route) Route {
	r.CA += outer.CA
	r.Keys = slices.Concat(r.Keys, outer.Keys)
	r.Changes = outer.Changes
	return r
}

func (r Route) hosts() (hosts []Host) {
	for _, key := range r.Keys {
		hosts = append(hosts, key.Hosts...)
	}
	return hosts
}

func (r Route) encode() []byte {
	data, _ := json.Marshal(r) // it holds only strings
	return data
}

// Outer returns the route of the keygrant command that env belongs to, or the zero Route. Anybody can forge one, so
// never trust it with a value.
func Outer(env map[string]string) Route {
	var outer Route
	if json.Unmarshal([]byte(env[routeVariable]), &outer) != nil || outer.URL == "" || outer.URL != Getenv(env, "HTTPS_PROXY") {
		return Route{}
	}
	outer.CA = string(certs.Filter([]byte(outer.CA)))
	return outer
}

// UnusedProxyVariables returns the variables that were set for an outer command's proxy, each with the value that it had before.
// It returns nil if args or env still hold one of that proxy's placeholders.
func UnusedProxyVariables(env map[string]string, args []string) map[string]string {
	outer := Outer(env)
	if outer.URL == "" {
		return nil
	}
	before, texts := map[string]string{routeVariable: ""}, slices.Clone(args)
	for name, value := range env {
		if change, isChanged := outer.Changes[name]; isChanged && change.After == value {
			before[name] = change.Before
		} else if name != routeVariable {
			texts = append(texts, value)
		}
	}
	all := strings.Join(texts, "\n")
	if slices.ContainsFunc(outer.Keys, func(key Key) bool { return strings.Contains(all, key.Placeholder) }) {
		return nil
	}
	return before
}

// A Setup configures the clients of one command.
type Setup struct {
	Route Route
	// Env is the command's environment so far.
	Env map[string]string
	// Write stores a file for the command, and returns its path.
	Write func(name string, data []byte) (string, error)
	// ListenWithoutAuth starts a proxy listener that needs no token, and returns its port. It reaches hosts as the
	// proxy variables in env say.
	ListenWithoutAuth func(env map[string]string) (port string, err error)

	added []string
	err   error
}

// Variables writes the files, and returns the variables to add to the command's environment.
func (s *Setup) Variables() ([]string, error) {
	s.undoOuter()
	s.setProxies()
	s.file("route.json", s.Route.encode()) // for Node's script, which is to undo only the changes so far
	bundle := s.setBundles()
	s.setUpNode()
	s.setUpGit(bundle)
	s.setUpJava()
	s.setUpPHP(bundle)
	s.setUpRuby()
	s.setUpGo()
	if runtime.GOOS == "windows" {
		s.setUpSchannelCurl(bundle)
	} else {
		s.setUpWget(bundle)
	}
	// Windows limits a variable's size.
	if route := s.Route.encode(); len(route) < 30<<10 {
		s.set(routeVariable, string(route))
	}
	return s.added, s.err
}

// undoOuter restores the variables that an outer command changed.
func (s *Setup) undoOuter() {
	s.Env = maps.Clone(s.Env)
	for name, change := range s.Route.Changes {
		if s.Env[name] == change.After {
			s.Env[name] = change.Before
		}
	}
	s.Route.Changes = map[string]Change{}
}

func (s *Setup) set(name, value string) {
	s.added = append(s.added, name+"="+value)
	s.Route.Changes[name] = Change{Before: s.Env[name], After: value}
}

// file writes a file, and returns its absolute path. It stores the first error for Variables to return.
func (s *Setup) file(name string, data []byte) (path string) {
	if s.err == nil {
		path, s.err = s.Write(name, data)
	}
	if s.err == nil {
		path, s.err = filepath.Abs(path)
	}
	return path
}
