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

// anySecret replaces the name in advice that is not about one particular secret.
const anySecret = "NAME"

// A Secret is a value with the hosts and requests that it may be used for.
type Secret struct {
	Name, Value string
	// Address is its full name, which `keygrant set` accepts in any directory.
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

// A boundSecret is a Secret with its placeholder and parsed limits.
type boundSecret struct {
	Secret
	placeholder string
	limits      limits.Limits
	// kind is zero unless it is a well-known key.
	kind keyshape.Kind
	// signsOnly is set for an AWS secret key.
	signsOnly bool
	// lease ends when the secret is revoked or the proxy is closed.
	lease context.Context
}

func newBoundSecret(s Secret) (*boundSecret, error) {
	uses, err := limits.New(s.Allow, s.ReadOnly)
	b := &boundSecret{Secret: s, placeholder: Placeholder(s.Value), kind: keyshape.KindOf(s.Value), signsOnly: isAWSKey(s)}
	b.limits = uses.WithCredentialRoutes(b.kind.CredentialRoutes)
	return b, errors.Join(err, CheckValue(s.Value))
}

func (s *boundSecret) allowsHost(target string) bool {
	host, port := splitHostPort(target)
	return slices.ContainsFunc(s.Hosts, func(pattern string) bool { return hostOf(pattern).Matches(host, port) })
}

// appearsIn reports whether the placeholder is in text, plain or percent-encoded.
func (s *boundSecret) appearsIn(text string) bool {
	return strings.Contains(text, s.placeholder) || strings.Contains(text, url.QueryEscape(s.placeholder))
}

// inHead reports whether the placeholder is in the headers or the query of r.
func (s *boundSecret) inHead(r *http.Request) bool {
	return s.headersWithPlaceholder(r.Header) != nil || s.appearsIn(r.URL.RawQuery)
}

func (s *boundSecret) inHost(host string) bool {
	return strings.Contains(strings.ToLower(host), strings.ToLower(s.placeholder))
}

func (s *boundSecret) isActive() bool { return s.lease.Err() == nil }

func (s *boundSecret) rawAdvice() string { return advice.Raw(s.Name, s.AllowRaw) }

// unbindAdvice says how to unbind the secret, for a client that cannot work with a placeholder.
func (s *boundSecret) unbindAdvice() string {
	return fmt.Sprintf("To give commands the value of %s from now on, %s", s.Name, advice.Unbind(cmp.Or(s.Address, s.Name)))
}

// boundSecrets are some or all of the secrets of a run.
type boundSecrets []*boundSecret

func newBoundSecrets(secrets []Secret) (all boundSecrets, _ error) {
	for _, s := range secrets {
		b, err := newBoundSecret(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		}
		all = append(all, b)
	}
	return all, nil
}

func (all boundSecrets) filter(match func(*boundSecret) bool) boundSecrets {
	return slices.DeleteFunc(slices.Clone(all), func(s *boundSecret) bool { return !match(s) })
}

// find returns the first that matches, or nil.
func (all boundSecrets) find(match func(*boundSecret) bool) *boundSecret {
	if at := slices.IndexFunc(all, match); at >= 0 {
		return all[at]
	}
	return nil
}

func (all boundSecrets) boundTo(target string) boundSecrets {
	return all.filter(func(s *boundSecret) bool { return s.allowsHost(target) })
}

// rawAdvice says how to get the value of one secret, or of any if name is anySecret.
func (all boundSecrets) rawAdvice(name string) string {
	notRaw := all.find(func(s *boundSecret) bool { return !s.AllowRaw && (s.Name == name || name == anySecret) })
	return advice.Raw(name, notRaw == nil)
}

func (all boundSecrets) values() (held redact.Held) {
	for _, s := range all {
		held = append(held, redact.Secret{Name: s.Name, Value: []byte(s.Value)})
	}
	return held
}
