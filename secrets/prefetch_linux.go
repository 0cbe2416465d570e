package secrets

import (
	"context"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sync/errgroup"
)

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
