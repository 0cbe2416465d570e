package origin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpguts"

	"keygrant/internal/deliver/httpproxy"
)

// A Transport sends requests to a Target, with its secrets. A request's URL is taken
// as relative to the Target's, and must stay on its origin, as must a redirect.
type Transport struct {
	url    *url.URL
	header http.Header
	sender *httpproxy.Sender
}

// Open returns a Transport, given the secret for each variable. A secret with no Hosts is not bound.
func (t *Target) Open(secrets map[string]httpproxy.Secret, config httpproxy.Config) (*Transport, error) {
	for _, variable := range t.Variables() {
		s, given := secrets[variable]
		if !given {
			return nil, fmt.Errorf("there is no secret for $%s", variable)
		}
		if !httpguts.ValidHeaderFieldValue(s.Value) {
			return nil, fmt.Errorf("the value of %s has a line break or a control character, so it cannot be sent: "+
				"store it again with `keygrant set %[1]s`", s.Name)
		}
		if s.Hosts != nil {
			if err := t.CheckSecret(variable, s); err != nil {
				return nil, err
			}
		}
		config.Secrets = append(config.Secrets, s)
	}
	valueOf := func(variable string) string { return secrets[variable].Value }
	u, err := t.url(valueOf)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for _, h := range t.headers {
		header.Set(h.name, h.value.expand(valueOf))
	}
	for _, s := range config.Secrets {
		if s.Hosts == nil {
			continue
		}
		if err := s.CheckHeaders(header, config.Secrets); err != nil {
			return nil, err
		}
	}
	sender, err := httpproxy.NewSender(config, httpproxy.HostAndPort(u), t.Plain)
	return &Transport{url: u, header: header, sender: sender}, err
}

// ErrOtherOrigin means that a request was for somewhere that the person did not approve.
var ErrOtherOrigin = errors.New("the server named an address on another origin, and nothing is sent there")

const maxRedirects = 5

// RoundTrip sends r with the secrets. It follows redirects within the origin, and returns any other redirect as the response.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	address := t.url.ResolveReference(r.URL)
	if !t.isSameOrigin(address) {
		return nil, ErrOtherOrigin
	}
	for hops := 0; ; hops++ {
		response, err := t.send(r, address, body)
		if err != nil || !isRepeatableRedirect(r.Method, response) || hops == maxRedirects {
			return response, err
		}
		location, err := address.Parse(response.Header.Get("Location"))
		if err != nil || !t.isSameOrigin(location) {
			return response, nil //nolint:nilerr // the caller explains a redirect
		}
		_ = response.Body.Close()
		address = location
	}
}

func (t *Transport) isSameOrigin(u *url.URL) bool {
	return u.Scheme == t.url.Scheme && httpproxy.HostAndPort(u) == httpproxy.HostAndPort(t.url) && u.User == nil
}

// isRepeatableRedirect reports whether a response redirects without changing the method. 301, 302 and 303 change it to GET.
func isRepeatableRedirect(method string, response *http.Response) bool {
	switch response.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		return method == http.MethodGet
	}
	return false
}

// send is the only place where a remote server's secrets go into a request.
func (t *Transport) send(r *http.Request, address *url.URL, body []byte) (*http.Response, error) {
	out := r.Clone(r.Context())
	out.URL, out.Body = address, nil
	if len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	out.URL.Host, out.Host = t.url.Host, t.url.Host
	for name, values := range t.header {
		if out.Header[name] == nil || name == "User-Agent" { // do not replace the protocol's own headers
			out.Header[name] = values
		}
	}
	response, err := t.sender.RoundTrip(out)
	if err == nil {
		response.Request = r // out holds the values
	}
	return response, err
}

// Close ends its connections.
func (t *Transport) Close() { t.sender.Close() }
