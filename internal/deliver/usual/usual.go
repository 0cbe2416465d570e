// Package usual finds the default binding of a secret: whether it is bound without --host, and to which hosts.
package usual

import (
	"context"
	"os"
	"strings"
	"sync"

	"keygrant/internal/deliver/postgres"
	"keygrant/internal/lazy"
	"keygrant/internal/project/stacks"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/run/confine"
)

// A Binding is the default binding that a secret's name and value suggest. It is zero if they suggest none.
type Binding struct {
	// Kind is what the secret looks like, such as "a Stripe key".
	Kind  string
	Hosts []string
	// WhyNot is set if binding is likely to break the programs that use the secret. It is then not bound by default.
	WhyNot string
}

// IsDefault reports whether the secret is bound unless the person says otherwise.
func (b Binding) IsDefault() bool { return b.Hosts != nil && b.WhyNot == "" }

// For returns the binding for a secret.
func For(name, value string) (b Binding) {
	known := keyshape.KindOf(value)
	switch {
	case postgres.IsURL(value):
		b = forDatabase(value)
	case strings.HasSuffix(name, "AWS_SECRET_ACCESS_KEY"):
		b = Binding{Kind: "an AWS secret key", Hosts: []string{"*.amazonaws.com"}, WhyNot: "a bound key cannot presign URLs"}
	case known.Hosts != nil:
		b = Binding{Kind: known.Name, Hosts: known.Hosts}
	}
	switch {
	case b.Hosts == nil:
	case isForBundle().MatchString(name):
		return Binding{Kind: b.Kind, WhyNot: "its name puts it in a bundle"}
	case isForSigning().MatchString(name):
		return Binding{Kind: b.Kind, WhyNot: "its name says that it signs"}
	case known.Hosts != nil && isForLogin().MatchString(name):
		return Binding{Kind: b.Kind, WhyNot: "its name says that it is a password, as for SMTP or a registry"}
	}
	return b
}

var (
	isForBundle  = lazy.Regexp(`^(?:VITE|REACT_APP|VUE_APP|NG_APP|GATSBY|STORYBOOK|WXT|RENDERER_VITE)_|(?:^|_)PUBLIC_`)
	isForSigning = lazy.Regexp(`(?:^|_)(?:SIGNING|SIGNATURE|HMAC|JWT|WEBHOOK)(?:_|$)`)
	isForLogin   = lazy.Regexp(`(?:^|_)(?:SMTP|PASSWORD|PASSWD|PASS|PWD)(?:_|$)`)
)

func forDatabase(url string) Binding {
	b := Binding{Kind: stacks.Database}
	b.Hosts, _ = postgres.Hosts(url) // CheckProven gives the same error
	if err := postgres.CheckProven(url, hasNamespaces); err != nil {
		b.WhyNot = err.Error()
	}
	return b
}

// hasNamespaces reports whether commands can be confined here. It tests that with an empty home.
var hasNamespaces = sync.OnceValue(func() bool {
	home, err := os.MkdirTemp("", "keygrant-test-")
	if err != nil {
		return false
	}
	defer os.RemoveAll(home)
	level, _ := confine.DetectForCommands(context.Background(), home)
	return level != ""
})
