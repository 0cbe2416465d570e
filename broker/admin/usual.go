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

// bindingFor is for a secret that keygrant binds unbidden. The value stays within a command's reach, behind a warning.
func bindingFor(b usual.Binding) HostBinding {
	return HostBinding{Hosts: b.Hosts, AllowRaw: new(true)}
}

// usersOf reads a project when it is first asked to, and only then.
func usersOf(root string) func() usual.Project {
	return sync.OnceValue(func() usual.Project {
		if _, err := os.Stat(root); err != nil {
			return usual.Project{Err: err}
		}
		return importer.Files{}.BindingFacts(root, project.Scan(root))
	})
}

// usualBinding is what its name, its value and its project say of where it goes. A shared secret has no project to ask.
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
	return s.users().Vet(s.Name, string(s.Value), b)
}

// withUsualBinding binds a new secret that is a well-known key or a PostgreSQL URL, unless something has been said of where it goes.
func (s Secret) withUsualBinding(r secrets.Restrictions) secrets.Restrictions {
	isSaid := r.Hosts != nil || s.Unbind || s.restored != nil
	if isSaid || r.File {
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
		return r // a default must not lose a value that may not be had twice
	}
	return bound
}

var (
	urlScheme = lazy.Regexp(`(?i)^([a-z][a-z0-9+.:-]*)://`)
	// otherProtocols are those of well-known ports, which no proxy of keygrant's speaks.
	otherProtocols = map[string]string{
		"22": "SSH", "25": "SMTP", "465": "SMTP", "587": "SMTP", "1433": "SQL Server", "3306": "MySQL",
		"5671": "AMQP", "5672": "AMQP", "6379": "Redis", "6380": "Redis", "27017": "MongoDB",
	}
)

// checkProtocol refuses to bind a secret anew to a protocol that keygrant does not speak. What is stored already is let be.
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
	return fmt.Errorf("%s cannot be bound: keygrant speaks HTTPS and PostgreSQL, but not %s. Store it without --host", s.Name, protocol)
}
