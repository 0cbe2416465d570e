package secrets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"
)

const (
	secretsName = "org.freedesktop.secrets"
	secretsPath = "/org/freedesktop/secrets"
	// api begins the name of each of the Secret Service's methods and properties.
	api = "org.freedesktop.Secret."
	// noObject is what the service returns where there is no collection, or no prompt.
	noObject dbus.ObjectPath = "/"
)

// A collection is the keyring, wallet or database that keygrant uses, on the session bus.
type collection struct {
	bus  *dbus.Conn
	path dbus.ObjectPath
}

// findCollection chooses as go-keyring does: the login keyring, or else the default.
func findCollection(ctx context.Context) (c collection, err error) {
	c.bus, err = withTimeout(ctx, func() (*dbus.Conn, error) {
		bus, err := dbus.SessionBus()
		if err != nil {
			return nil, fmt.Errorf("%w: no session bus answers at %s: %w", ErrUnreachable, busVariable, err)
		}
		return bus, nil
	})
	if err != nil {
		return c, err
	}
	c.path = secretsPath + "/collection/login"
	// gnome-keyring can crash, and restart locked, if a connection's first call needs its record of the caller. This
	// call does not need the record, and creates it.
	var all []dbus.ObjectPath
	err = c.property(ctx, secretsPath, "Service", "Collections", &all)
	if isBusError(err, "ServiceUnknown", "NameHasNoOwner") {
		return c, noKeychainError("no Secret Service, such as gnome-keyring, KWallet or KeePassXC, runs on the session bus")
	}
	if err != nil || slices.Contains(all, c.path) {
		return c, err
	}
	err = c.call(ctx, secretsPath, api+"Service.ReadAlias", "default").Store(&c.path)
	if err == nil && c.path == noObject {
		return c, noKeychainError("the Secret Service has no default keyring")
	}
	return c, err
}

// call calls a method, with a timeout. That is safe because only prompts wait for a person, and methods do not.
func (c collection) call(ctx context.Context, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errTimeout)
	defer cancel()
	err := ctx.Err()
	if err == nil {
		call := c.bus.Object(secretsName, path).CallWithContext(ctx, method, 0, args...)
		if call.Err == nil {
			return call
		}
		err = call.Err
	}
	if ctx.Err() != nil {
		return &dbus.Call{Err: context.Cause(ctx)}
	}
	return &dbus.Call{Err: fmt.Errorf("%w: %w", ErrUnreachable, err)}
}

func (c collection) property(ctx context.Context, path dbus.ObjectPath, kind, name string, value any) error {
	return c.call(ctx, path, "org.freedesktop.DBus.Properties.Get", api+kind, name).Store(value)
}

func (c collection) locked(ctx context.Context) (locked bool, err error) {
	err = c.property(ctx, c.path, "Collection", "Locked", &locked)
	return locked, err
}

// attributes are what an item is found by.
type attributes = map[string]string

func (c collection) search(ctx context.Context, by attributes) (items []dbus.ObjectPath, err error) {
	err = c.call(ctx, c.path, api+"Collection.SearchItems", by).Store(&items)
	return items, err
}

// A wireSecret is an item's content as the service passes it.
type wireSecret struct {
	Session           dbus.ObjectPath
	Parameters, Value []byte
	ContentType       string
}

// inSession opens a session, and calls use with a secret that holds text. Sessions are not reused, because a restart of
// the service ends them.
func (c collection) inSession(ctx context.Context, text string, use func(wireSecret) error) error {
	secret := wireSecret{Value: []byte(text), ContentType: "text/plain; charset=utf8"}
	opened := c.call(ctx, secretsPath, api+"Service.OpenSession", "plain", dbus.MakeVariant(""))
	if err := opened.Store(new(dbus.Variant), &secret.Session); err != nil {
		return err
	}
	defer c.bus.Object(secretsName, secret.Session).Go(api+"Session.Close", dbus.FlagNoReplyExpected|dbus.FlagNoAutoStart, nil)
	return use(secret)
}

func (c collection) read(ctx context.Context, item dbus.ObjectPath) (text string, err error) {
	err = c.inSession(ctx, "", func(secret wireSecret) error {
		err := c.call(ctx, item, api+"Item.GetSecret", secret.Session).Store(&secret)
		text = string(secret.Value)
		return err
	})
	return text, err
}

// label returns an item's label. It starts with "keygrant", because a list of items may show only the start.
func label(of attributes) string { return of["service"] + " " + of["username"] }

// create adds an item, or replaces the one that has the same attributes.
func (c collection) create(ctx context.Context, with attributes, text string) error {
	properties := map[string]dbus.Variant{
		api + "Item.Label":      dbus.MakeVariant(label(with)),
		api + "Item.Attributes": dbus.MakeVariant(with),
	}
	return c.inSession(ctx, text, func(secret wireSecret) error {
		var item, prompt dbus.ObjectPath
		if err := c.call(ctx, c.path, api+"Collection.CreateItem", properties, secret, true).Store(&item, &prompt); err != nil {
			return err
		}
		return c.await(ctx, prompt) // KeePassXC always returns a prompt, which shows nothing once it is unlocked
	})
}

// rewrite changes the content first, so that an item never has its new name with its old content.
func (c collection) rewrite(ctx context.Context, item dbus.ObjectPath, with attributes, text string) error {
	set := func(name string, value any) error {
		return c.call(ctx, item, "org.freedesktop.DBus.Properties.Set", api+"Item", name, dbus.MakeVariant(value)).Err
	}
	err := c.inSession(ctx, text, func(secret wireSecret) error { return c.call(ctx, item, api+"Item.SetSecret", secret).Err })
	if err != nil {
		return err
	}
	if err := set("Attributes", with); err != nil {
		return err
	}
	return set("Label", label(with))
}

func isBusError(err error, names ...string) bool {
	reply, ok := errors.AsType[dbus.Error](err)
	return ok && slices.Contains(names, reply.Name[strings.LastIndexByte(reply.Name, '.')+1:])
}
