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
	// unusedName is the name of each emptied item that waits to be reused.
	unusedName = "unused"
)

// A secretService is the keychain on Linux. It stores items in go-keyring's format, but calls the service itself:
// go-keyring cannot withdraw a prompt, or make one prompt cover many items.
type secretService struct{ store *Store }

func newKeychain(s *Store) backend { return secretService{s} }

func attributesOf(home, name string) attributes {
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
	err = k.withItem(ctx, attributesOf(home, name), func(c collection, item dbus.ObjectPath) (err error) {
		text, err = c.read(ctx, item)
		return err
	})
	return text, err
}

// put reuses an item that remove has emptied. remove empties an item if deleting it needs a prompt. Otherwise KeePassXC
// would ask about each part of each value, at every change to the store.
func (k secretService) put(ctx context.Context, home, name, text string) error {
	c, err := findCollection(ctx)
	if err != nil {
		return err
	}
	unused, err := c.search(ctx, attributesOf(home, unusedName))
	if err != nil {
		return err
	}
	if len(unused) == 0 {
		return c.create(ctx, attributesOf(home, name), text)
	}
	same, err := c.search(ctx, attributesOf(home, name))
	if err != nil {
		return err
	}
	item := append(same, unused...)[0]
	return k.withAccess(ctx, c, item, func() error { return c.rewrite(ctx, item, attributesOf(home, name), text) })
}

func (k secretService) remove(ctx context.Context, home, name string) error {
	return k.withItem(ctx, attributesOf(home, name), func(c collection, item dbus.ObjectPath) error {
		var prompt dbus.ObjectPath
		if err := c.call(ctx, item, api+"Item.Delete").Store(&prompt); err != nil || prompt == noObject {
			return err
		}
		c.dismiss(ctx, prompt)
		return c.rewrite(ctx, item, attributesOf(home, unusedName), "")
	})
}

// withItem finds an item and calls use. It returns errAbsent if there is no such item.
func (k secretService) withItem(ctx context.Context, by attributes, use func(collection, dbus.ObjectPath) error) error {
	return retryIfRemoved(func() error {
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

// retryIfRemoved calls try a second time if another process removed the item that it had found.
func retryIfRemoved(try func() error) error {
	err := try()
	if isBusError(err, "NoSuchObject", "UnknownObject", "UnknownMethod", "UnknownInterface") {
		return try()
	}
	return err
}

// withAccess calls use. If the item is locked, it unlocks it and calls use again. KeePassXC locks each item for each
// process until the person agrees, so one prompt asks for all of this home's items.
func (k secretService) withAccess(ctx context.Context, c collection, item dbus.ObjectPath, use func() error) error {
	if err := use(); !isBusError(err, "IsLocked") {
		return err
	}
	catalog, err := k.store.Catalog()
	if err != nil {
		return err
	}
	notes, _ := k.store.pathNotes()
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

// prefetch reads all of a home's parts at once, if many of them are wanted. Searching for each part would take
// quadratic time. It ignores errors: the caller uses get for any part that is not returned.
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
