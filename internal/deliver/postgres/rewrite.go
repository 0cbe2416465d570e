package postgres

import (
	"net"
	"net/url"
	"slices"
	"strings"
)

// urlParts are a URL's parts as they were written.
type urlParts struct {
	scheme string
	// userinfo has its @, and path its slash.
	userinfo, authority, path string
	// query has its question mark.
	query string
}

// rewriteURL returns the URL that the command gets: with this password, the listeners' addresses and rootFile.
// Programs edit such a URL as text, so everything else stays as it was written.
func (t *target) rewriteURL(password string, listeners []string, rootFile string) string {
	w := t.written
	var names, ports []string
	for _, listener := range listeners {
		name, port := splitHost(listener)
		names, ports = append(names, name), append(ports, port)
	}
	changes := map[string]string{
		"password": password, "host": strings.Join(names, ","), "port": strings.Join(ports, ","),
		"sslrootcert":    strings.ReplaceAll(url.QueryEscape(rootFile), "+", "%20"),
		"sslnegotiation": "postgres",
	}
	if !slices.Contains(t.methods, methodPassword) && !slices.Contains(t.methods, methodSCRAM) {
		changes["require_auth"] = methodSCRAM
	}
	parameters := strings.Split(strings.TrimPrefix(w.query, "?"), "&")
	for i, parameter := range parameters {
		key, value, _ := strings.Cut(parameter, "=")
		if change := changes[strings.ToLower(unescape(key))]; change != "" && value != "" {
			parameters[i] = key + "=" + change
		}
	}
	switch {
	case t.settings["host"] == "":
		w.authority = t.rewriteHosts(listeners)
	case t.settings["port"] == "" && !slices.Equal(listeners, t.hosts):
		parameters = append(parameters, "port="+changes["port"]) // there is no other place for it
	}
	if w.query != "" {
		w.query = "?" + strings.Join(parameters, "&")
	}
	if user, _, hasPassword := strings.Cut(w.userinfo, ":"); hasPassword {
		w.userinfo = strings.NewReplacer("@", "%40", "#", "%23").Replace(user) + ":" + password + "@"
	}
	return w.scheme + "://" + w.userinfo + w.authority + w.path + w.query
}

func (t *target) rewriteHosts(listeners []string) string {
	hosts := strings.Split(t.written.authority, ",")
	for i, listener := range listeners {
		name, port := splitHost(listener)
		switch realName, _ := splitHost(t.hosts[i]); {
		case listener == t.hosts[i]:
		case name != realName:
			hosts[i] = listener
		default:
			written, _ := splitHost(hosts[i])
			hosts[i] = net.JoinHostPort(written, port)
		}
	}
	return strings.Join(hosts, ",")
}
