package admin

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"keygrant/internal/deliver/postgres"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
	"keygrant/secrets/external"
)

// bindingFor returns the binding that keygrant applies by default. A command can still ask for the raw value, with a
// warning in the prompt.
func bindingFor(b usual.Binding) HostBinding {
	return HostBinding{Hosts: b.Hosts, AllowRaw: new(true)}
}

// lazyUsers returns a function that scans the project on its first call.
func lazyUsers(root string) func() usual.Project {
	return sync.OnceValue(func() usual.Project {
		if _, err := os.Stat(root); err != nil {
			return usual.Project{Err: err}
		}
		return importer.Files{}.BindingFacts(root, project.Scan(root))
	})
}

// usualBinding returns the default binding that the secret's name, value and project suggest.
func (s Secret) usualBinding() usual.Binding {
	if args := external.CommandOf(s.From); args != nil {
		return usual.ForCommand(args)
	}
	b := usual.For(s.Name, string(s.Value))
	switch {
	case !b.IsDefault() || s.Project == nil:
		return b
	case s.users == nil:
		return usual.Binding{} // import has chosen for it already, or it is another project's
	}
	return s.users().CheckBinding(s.Name, string(s.Value), b)
}

// withUsualBinding binds a new secret that is a well-known key or a PostgreSQL URL. It does nothing if the person or a
// backup has already chosen a binding, or none.
func (s Secret) withUsualBinding(r secrets.Restrictions) secrets.Restrictions {
	isChosen := r.Hosts != nil || s.Unbind || s.restored != nil
	if isChosen || r.File {
		return r
	}
	b := s.usualBinding()
	if !b.IsDefault() {
		return r
	}
	binding := bindingFor(b)
	binding.AllowRaw = cmp.Or(s.AllowRaw, binding.AllowRaw)
	bound, err := binding.apply(r)
	if err != nil || checkValue(bound, s.Value) != nil {
		return r // store it unbound: failing could lose a value that cannot be had again
	}
	return bound
}

var (
	urlScheme = lazy.Regexp(`(?i)^([a-z][a-z0-9+.:-]*)://`)
	// otherProtocols are the protocols that keygrant's proxies do not support, by well-known port.
	otherProtocols = map[string]string{
		"22": "SSH", "25": "SMTP", "465": "SMTP", "587": "SMTP", "1433": "SQL Server", "3306": "MySQL",
		"5671": "AMQP", "5672": "AMQP", "6379": "Redis", "6380": "Redis", "27017": "MongoDB",
	}
)

// checkProtocol refuses a new binding for a protocol that keygrant does not support. It does not check an existing
// binding.
func (s Secret) checkProtocol(entry secrets.Entry) error {
	if s.Hosts == nil || postgres.IsURL(string(s.Value)) {
		return nil
	}
	protocol := ""
	for _, host := range s.Hosts {
		_, port, _ := net.SplitHostPort(host)
		protocol = cmp.Or(protocol, otherProtocols[port])
	}
	scheme := urlScheme().FindSubmatch(s.Value)
	if scheme != nil && entry.From == "" && !slices.Contains([]string{"http", "https"}, strings.ToLower(string(scheme[1]))) {
		protocol = cmp.Or(protocol, "its URL's protocol")
	}
	if protocol == "" {
		return nil
	}
	return fmt.Errorf("%s cannot be bound: keygrant supports HTTPS and PostgreSQL, but not %s. Store it without --host", s.Name, protocol)
}
