package secrets

import (
	"context"
	"os"
	"strings"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sync/errgroup"
)

const (
	busVariable = "DBUS_SESSION_BUS_ADDRESS"
	// unusedName is that of each emptied item that waits to be used again.
	unusedName = "unused"
)

// A secretService is the keychain on Linux. It keeps items as go-keyring does, but talks to the
// service itself: go-keyring can neither withdraw a prompt nor have one prompt cover many items.
type secretService struct{ store *Store }

func newKeychain(s *Store) backend { return secretService{s} }

func named(home, name string) attributes {
	return attributes{"service": service(home), "username": name}
}

func (k secretService) ready(ctx context.Context) error {
	// With no address, the bus's library would start dbus-launch from PATH.
	if !strings.HasPrefix(os.Getenv(busVariable), "unix:") {
		return noKeychainError("there is no session bus (" + busVariable + ")")
	}
	c, err := findCollection(ctx)
	if err != nil {
		return err
	}
	// KWallet calls a wallet locked until it is asked to unlock it, even if it is open.
	if locked, err := c.locked(ctx); !locked || err != nil {
		return err
	}
	return k.unlock(ctx, c, []dbus.ObjectPath{c.path})
}

func (k secretService) get(ctx context.Context, home, name string) (text string, err error) {
	err = k.withItem(ctx, named(home, name), func(c collection, item dbus.ObjectPath) (err error) {
		text, err = c.read(ctx, item)
		return err
	})
	return text, err
}

// put and remove reuse items where a deletion takes a prompt. KeePassXC
// would ask about each part of each value, at every change to the store.
func (k secretService) put(ctx context.Context, home, name, text string) error {
	c, err := findCollection(ctx)
	if err != nil {
		return err
	}
	unused, err := c.search(ctx, named(home, unusedName))
	if err != nil {
		return err
	}
	if len(unused) == 0 {
		return c.create(ctx, named(home, name), text)
	}
	same, err := c.search(ctx, named(home, name))
	if err != nil {
		return err
	}
	item := append(same, unused...)[0]
	return k.withAccess(ctx, c, item, func() error { return c.rewrite(ctx, item, named(home, name), text) })
}

func (k secretService) remove(ctx context.Context, home, name string) error {
	return k.withItem(ctx, named(home, name), func(c collection, item dbus.ObjectPath) error {
		var prompt dbus.ObjectPath
		if err := c.call(ctx, item, api+"Item.Delete").Store(&prompt); err != nil || prompt == noObject {
			return err
		}
		c.dismiss(ctx, prompt)
		return c.rewrite(ctx, item, named(home, unusedName), "")
	})
}

// withItem returns errAbsent if there is no such item.
func (k secretService) withItem(ctx context.Context, by attributes, use func(collection, dbus.ObjectPath) error) error {
	return againIfVanished(func() error {
		c, err := findCollection(ctx)
		if err != nil {
			return err
		}
		items, err := c.search(ctx, by)
		if err != nil {
			return err
		}
		if len(items) > 0 {
			return k.withAccess(ctx, c, items[0], func() error { return use(c, items[0]) })
		}
		// KeePassXC finds nothing in a database that has been locked meanwhile.
		locked, err := c.locked(ctx)
		switch {
		case err != nil:
			return err
		case locked:
			return errLocked
		}
		return errAbsent
	})
}

// againIfVanished allows for another process removing an item between its being found and used.
func againIfVanished(try func() error) error {
	err := try()
	if busSays(err, "NoSuchObject", "UnknownObject", "UnknownMethod", "UnknownInterface") {
		return try()
	}
	return err
}

// withAccess serves KeePassXC, which keeps each item from each process until the
// person agrees. One prompt covers all that this home could need.
func (k secretService) withAccess(ctx context.Context, c collection, item dbus.ObjectPath, use func() error) error {
	if err := use(); !busSays(err, "IsLocked") {
		return err
	}
	catalog, err := k.store.Catalog()
	if err != nil {
		return err
	}
	notes, _ := k.store.paths()
	items := []dbus.ObjectPath{item}
	for _, home := range []string{notes.home, catalog.doc.ID} {
		found, err := c.search(ctx, attributes{"service": service(home)})
		if err != nil {
			return err
		}
		items = append(items, found...)
	}
	if err := k.unlock(ctx, c, items); err != nil {
		return err
	}
	return use()
}

// prefetch reads all of a home's parts at once, if a good share of them is wanted. A search for each
// would take time that grows with the square of their number. What it leaves out, for any reason, is left to get.
func (k secretService) prefetch(ctx context.Context, home string, wanted int) map[string]string {
	if wanted < 32 {
		return nil
	}
	c, err := findCollection(ctx)
	if err != nil {
		return nil
	}
	items, err := c.search(ctx, attributes{"service": service(home)})
	if err != nil || len(items) > 4*wanted {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(8)
	found := make([]attributes, len(items))
	for i, item := range items {
		group.Go(func() error { return c.property(ctx, item, "Item", "Attributes", &found[i]) })
	}
	_ = group.Wait() // an item may have been removed meanwhile
	var values map[dbus.ObjectPath]wireSecret
	err = c.inSession(ctx, "", func(secret wireSecret) error {
		return c.call(ctx, secretsPath, api+"Service.GetSecrets", items, secret.Session).Store(&values)
	})
	if err != nil {
		return nil
	}
	texts := map[string]string{}
	for i, item := range items {
		texts[found[i]["username"]] = string(values[item].Value)
	}
	return texts
}
