package admin

import (
	"cmp"
	"context"

	"keygrant/broker/internal/plan"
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

// A Bindable is a stored secret that commands hold, though they need not.
type Bindable struct {
	Address string
	usual.Binding
}

// Bindable returns those of dir's project and the shared ones. While the key takes a passphrase, it finds none.
func (a *Admin) Bindable(ctx context.Context, dir string) (found []Bindable) {
	c, err := a.store.Catalog()
	if err != nil {
		return nil
	}
	place := plan.At(c, dir)
	var unbound []secrets.Entry
	for _, entry := range c.Entries() {
		if place.Owns(entry) && entry.Hosts == nil && !entry.File && entry.From == "" {
			unbound = append(unbound, entry)
		}
	}
	bindings := a.keeper.UsualBindings(ctx, c, unbound)
	for _, entry := range unbound {
		if b := bindings[entry.ID()]; b.Hosts != nil {
			found = append(found, Bindable{place.Address(entry), b})
		}
	}
	return found
}
