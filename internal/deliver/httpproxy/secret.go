package httpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"keygrant/internal/deliver/advice"
	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
)

// anySecret stands for a name in advice that is about no secret in particular.
const anySecret = "NAME"

// A Secret is a value, and where it may go.
type Secret struct {
	Name, Value string
	// Address names it to `keygrant set`, from any directory.
	Address string
	Hosts   []string
	// CA holds PEM certificates to trust for those hosts, besides the system's.
	CA string
	// Query lets the value go into a query string too.
	Query bool
	// Body lets it go into a form or JSON body.
	Body bool
	// Allow and ReadOnly limit the requests that it is used for. See package limits.
	Allow    []string
	ReadOnly bool
	// Named is set if the command asked for it by name, rather than getting it with the rest of a project's.
	Named bool
	// AllowRaw is set if a command may ask for the value itself.
	AllowRaw bool
}

// A bound is a Secret as the proxy holds it.
type bound struct {
	Secret
	placeholder string
	limits      limits.Limits
	// kind is zero unless it is a well-known key.
	kind keyshape.Kind
	// signsOnly is set for an AWS secret key.
	signsOnly bool
	// lease ends when it may no longer be sent, and with it the streams that it opened.
	lease context.Context
}

func bind(s Secret) (*bound, error) {
	uses, err := limits.New(s.Allow, s.ReadOnly)
	b := &bound{Secret: s, placeholder: Placeholder(s.Value), kind: keyshape.KindOf(s.Value), signsOnly: isAWSKey(s)}
	b.limits = uses.Withholding(b.kind.CredentialRoutes)
	return b, errors.Join(err, CheckValue(s.Value))
}

func (s *bound) goesTo(target string) bool {
	host, port := split(target)
	return slices.ContainsFunc(s.Hosts, func(pattern string) bool { return hostOf(pattern).Matches(host, port) })
}

// in reports whether the placeholder is in text, as it is or percent-encoded.
func (s *bound) in(text string) bool {
	return strings.Contains(text, s.placeholder) || strings.Contains(text, url.QueryEscape(s.placeholder))
}

// inHead reports whether the placeholder is in the headers or the query of r.
func (s *bound) inHead(r *http.Request) bool {
	return s.headersHolding(r.Header) != nil || s.in(r.URL.RawQuery)
}

func (s *bound) inHost(host string) bool {
	return strings.Contains(strings.ToLower(host), strings.ToLower(s.placeholder))
}

func (s *bound) isLive() bool { return s.lease.Err() == nil }

func (s *bound) rawAdvice() string { return advice.Raw(s.Name, s.AllowRaw) }

// cure is for a client that will never work with the placeholder.
func (s *bound) cure() string {
	return fmt.Sprintf("To give commands the value of %s from now on, %s", s.Name, advice.Unbind(cmp.Or(s.Address, s.Name)))
}

// bindings are some or all of the secrets of a run.
type bindings []*bound

func bindAll(secrets []Secret) (all bindings, _ error) {
	for _, s := range secrets {
		b, err := bind(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
		all = append(all, b)
	}
	return all, nil
}

func (all bindings) where(match func(*bound) bool) bindings {
	return slices.DeleteFunc(slices.Clone(all), func(s *bound) bool { return !match(s) })
}

// find returns the first that matches, or nil.
func (all bindings) find(match func(*bound) bool) *bound {
	if at := slices.IndexFunc(all, match); at >= 0 {
		return all[at]
	}
	return nil
}

func (all bindings) boundTo(target string) bindings {
	return all.where(func(s *bound) bool { return s.goesTo(target) })
}

// rawAdvice says how to get the value of one secret, or of any if name is anySecret.
func (all bindings) rawAdvice(name string) string {
	barred := all.find(func(s *bound) bool { return !s.AllowRaw && (s.Name == name || name == anySecret) })
	return advice.Raw(name, barred == nil)
}

func (all bindings) held() (held redact.Held) {
	for _, s := range all {
		held = append(held, redact.Secret{Name: s.Name, Value: []byte(s.Value)})
	}
	return held
}
