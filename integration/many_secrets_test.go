//go:build linux

package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
)

// So many values are read from the keychain in one call.
func TestDoctorReadsManyValuesAndNamesOneThatIsGone(t *testing.T) {
	w := emptyDesk(t)
	w.writePeerSecrets(40)
	w.start("import", ".env", "--yes", "--no-bind").exits(0)
	w.start("doctor").exits(0, "it answers, and holds 40 secrets")

	var store struct {
		Secrets map[string]struct{ Item struct{ ID string } }
	}
	must(t, json.Unmarshal([]byte(w.read(w.home+"/store.json")), &store))
	for id, entry := range store.Secrets {
		if strings.HasSuffix(id, "S17") {
			var items []dbus.ObjectPath
			keyring := w.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets/collection/login")
			by := map[string]string{"username": entry.Item.ID + ".1"}
			must(t, keyring.Call("org.freedesktop.Secret.Collection.SearchItems", 0, by).Store(&items))
			must(t, w.bus.Object("org.freedesktop.secrets", items[0]).Call("org.freedesktop.Secret.Item.Delete", 0).Err)
		}
	}
	w.start("doctor").exits(1, "the value of S17", "is gone")
}
