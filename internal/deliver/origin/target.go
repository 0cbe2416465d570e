// Package origin injects secrets into keygrant's own requests to a remote MCP server, and keeps them on that server's
// origin. The code that makes the requests never holds a value.
package origin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

// A Target is a URL and headers, in which $NAME stands for a secret.
type Target struct {
	// Host is in the form that httpproxy.ParseHost returns.
	Host string
	// Plain is set for HTTP without TLS, which goes only to loopback.
	Plain bool

	// address is the URL as it was written, and origin, path and query its parts.
	address, origin string
	path, query     template
	headers         []header
}

type header struct {
	name  string
	value template
}

var (
	urlParts = lazy.Regexp(`^((?i:https?)://[^/?#]*)([^?#]*)(\?[^#]*)?$`)
	// reserved matches the headers that say where a request goes, or that the transport sets.
	reserved = lazy.Regexp(`(?i)^(host|connection|upgrade|te|trailer|expect|keep-alive|(transfer|content|accept)-encoding|` +
		`content-length|proxy-.*|last-event-id|mcp-(session-id|method|name))$`)
	// credential matches the name of a header or a query parameter that carries one.
	credential = lazy.Regexp(`(?i)(authorization|^auth|^cookie|^key|(api|access|secret|subscription)[-_]?key|token|secret|password)$`)
)

// Parse checks a URL, and headers written as "Name: value". Its errors quote neither, as they may hold a credential.
func Parse(address string, headers []string) (*Target, error) {
	t := &Target{address: address}
	if err := t.parseURL(); err != nil {
		return nil, err
	}
	for _, line := range headers {
		if err := t.addHeader(line); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Target) parseURL() error {
	parts := urlParts().FindStringSubmatch(t.address)
	switch {
	case parts == nil:
		return errors.New("the URL must be like https://mcp.example.com/mcp, with no #")
	case strings.ContainsFunc(t.address, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }):
		return errors.New("the URL has a space, a backslash or a character outside ASCII: " +
			"percent-encode it, and write the host in its xn-- form")
	case strings.Contains(parts[1], "@"):
		return errors.New("the URL holds a user or a password: " +
			"store user:password in base64 with `keygrant set NAME`, and give --header 'Authorization: Basic $NAME'")
	case strings.ContainsAny(parts[1], "$*"):
		return errors.New("the URL's host must be written out, so that the prompt can show it")
	}
	t.origin, t.path, t.query = parts[1], template(parts[2]), template(parts[3])
	u, err := t.url(func(string) string { return "x" })
	if err != nil {
		return err
	}
	if t.Host, err = httpproxy.ParseHost(httpproxy.HostAndPort(u)); err != nil {
		return errors.New("the URL's host or port is malformed")
	}
	t.Plain = u.Scheme == "http"
	if t.Plain && !isLoopback(u.Hostname()) {
		return fmt.Errorf("%s is not this machine, so the URL must begin with https://", u.Hostname())
	}
	hasCredential := keyshape.Find(t.address) != nil
	for pair := range strings.SplitSeq(strings.TrimPrefix(parts[3], "?"), "&") {
		name, value, _ := strings.Cut(pair, "=")
		hasCredential = hasCredential || len(value) >= 8 && isLiteralCredential(name, template(value))
	}
	if hasCredential {
		return errors.New("the URL holds a credential: store it with `keygrant set NAME`, and write $NAME in its place, in single quotes")
	}
	return nil
}

func (t *Target) addHeader(line string) error {
	name, text, found := strings.Cut(line, ":")
	value := template(strings.TrimSpace(text))
	switch {
	case !found, !httpguts.ValidHeaderFieldName(name), !httpguts.ValidHeaderFieldValue(text), keyshape.Find(name) != nil:
		return errors.New("write a header on one line, as in --header 'Authorization: Bearer $NAME'")
	case reserved().MatchString(name):
		return fmt.Errorf("keygrant sets the header %s itself: leave it out", name)
	case slices.ContainsFunc(t.headers, func(h header) bool { return strings.EqualFold(h.name, name) }):
		return fmt.Errorf("the header %s is given twice", name)
	case keyshape.Find(text) != nil, len(value) >= len("Bearer") && isLiteralCredential(name, value):
		return fmt.Errorf("the header %s holds a credential: "+
			"store it with `keygrant set NAME`, and write $NAME in its place, in single quotes", name)
	}
	t.headers = append(t.headers, header{name, value})
	return nil
}

func isLiteralCredential(name string, value template) bool {
	return credential().MatchString(name) && value.variables() == nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

// url returns the URL with a value for each variable.
func (t *Target) url(valueOf func(variable string) string) (*url.URL, error) {
	path := t.path.expand(func(variable string) string { return url.PathEscape(valueOf(variable)) })
	query := t.query.expand(func(variable string) string { return url.QueryEscape(valueOf(variable)) })
	u, err := url.Parse(t.origin + cmp.Or(path, "/") + query)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	return u, nil
}

// Lines returns the URL and then each header, as they were written.
func (t *Target) Lines() []string {
	lines := []string{t.address}
	for _, h := range t.headers {
		lines = append(lines, h.name+": "+string(h.value))
	}
	return lines
}

// Variables returns the variables that it mentions, sorted.
func (t *Target) Variables() []string {
	variables := append(t.path.variables(), t.query.variables()...)
	for _, h := range t.headers {
		variables = append(variables, h.value.variables()...)
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// CheckSecret returns an error if the bound secret s may not be used as the value of variable.
func (t *Target) CheckSecret(variable string, s httpproxy.Secret) error {
	switch {
	case t.Plain:
		return fmt.Errorf("%s is bound to hosts, so it goes only over HTTPS", s.Name)
	case slices.Contains(t.path.variables(), variable):
		return fmt.Errorf("%s is bound to hosts, so it cannot go in a URL's path: `keygrant set %[1]s --keep --unbind` allows it",
			s.Name)
	case slices.Contains(t.query.variables(), variable) && !s.Query:
		return fmt.Errorf("%s is bound to hosts, and may go in a query only after `keygrant set %[1]s --keep --query`", s.Name)
	}
	u, err := t.url(func(string) string { return "x" })
	if err != nil {
		return err
	}
	return s.CheckRequest(&http.Request{Method: http.MethodPost, URL: u, Host: u.Host, Header: http.Header{}})
}

// A template is text in which $NAME and ${NAME} are variables, and $$ is a dollar sign.
type template string

var reference = lazy.Regexp(`\$(\$|[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

func (t template) expand(valueOf func(variable string) string) string {
	return reference().ReplaceAllStringFunc(string(t), func(found string) string {
		if found == "$$" {
			return "$"
		}
		return valueOf(strings.Trim(found, "${}"))
	})
}

func (t template) variables() (found []string) {
	t.expand(func(variable string) string {
		found = append(found, variable)
		return ""
	})
	return found
}
