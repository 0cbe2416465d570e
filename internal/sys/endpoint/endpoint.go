// Package endpoint holds the rules for the services that keygrant itself calls: policy engines and the phone's.
package endpoint

import (
	"net/http"
	"net/netip"
	"net/url"
)

// Client follows no redirect, which would carry a token or a question elsewhere.
var Client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Secure accepts HTTPS, and HTTP to this machine alone: whoever can forge an answer can allow a call.
func Secure(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	isLocal := u.Hostname() == "localhost" || addr.IsLoopback()
	return u.Scheme == "https" || u.Scheme == "http" && isLocal
}

// Parse returns nil unless address names a host, and has no user or password in it.
func Parse(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return nil
	}
	return u
}
