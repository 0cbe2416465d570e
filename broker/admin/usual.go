package admin

import (
	"cmp"

	"keygrant/internal/deliver/usual"
	"keygrant/secrets"
)

// UsualBinding is for a secret that keygrant binds unbidden. The value stays within a command's reach, behind a warning.
func UsualBinding(b usual.Binding) HostBinding {
	return HostBinding{Hosts: b.Hosts, AllowRaw: new(true)}
}

// withUsualBinding binds a new secret that is a well-known key or a PostgreSQL URL, unless something has been said of where it goes.
func (s Secret) withUsualBinding(r secrets.Restrictions) secrets.Restrictions {
	isSaid := r.Hosts != nil || s.Unbind || s.restored != nil
	b := usual.For(s.Name, string(s.Value))
	if isSaid || r.File || !b.IsDefault() {
		return r
	}
	binding := UsualBinding(b)
	binding.AllowRaw = cmp.Or(s.AllowRaw, binding.AllowRaw)
	bound, err := binding.apply(r)
	if err != nil || checkValue(bound, s.Value) != nil {
		return r // a default must not lose a value that may not be had twice
	}
	return bound
}
