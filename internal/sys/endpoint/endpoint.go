// Package endpoint holds the rules for the services that keygrant itself calls: policy engines and the phone's.
package endpoint

import (
	"net/http"
	"net/netip"
	"net/url"
)

// Client follows no redirect, which would carry a token or a question elsewhere.
var Client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Secure reports whether u is HTTPS, or HTTP on loopback. Anyone who can forge a service's answer can allow a call.
func Secure(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	isLocal := u.Hostname() == "localhost" || addr.IsLoopback()
	return u.Scheme == "https" || u.Scheme == "http" && isLocal
}

// Parse parses a URL. It returns nil if the URL has no host, or has a user or a password.
func Parse(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return nil
	}
	return u
}
