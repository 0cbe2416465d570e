package usual

import (
	"strings"
	"testing"
)

func TestWhatIsBoundByDefault(t *testing.T) {
	for setting, want := range map[string]string{
		"STRIPE_KEY=" + stripe:                                  "api.stripe.com",
		"DATABASE_URL=postgres://app:made-up@localhost/shop":    "",
		"DB=postgresql://a:made-up@ep-1.neon.tech:6543/b":       "",
		"VITE_STRIPE_KEY=" + stripe:                             "",
		"NEXT_PUBLIC_KEY=" + stripe:                             "",
		"JWT_SECRET=" + stripe:                                  "",
		"HEADER=Bearer " + stripe:                               "",
		"KEYS=" + stripe + "," + stripe:                         "",
		"HOOK=whsec_" + "0000madeUp0000madeUp0000":              "",
		"MAPS_KEY=AIza" + strings.Repeat("madeUp1", 5):          "",
		"AWS_SECRET_ACCESS_KEY=" + strings.Repeat("madeUp1", 6): "",
		"DB=postgres://app@localhost/shop":                      "",
		"DB=postgres://app:made-up@db.localhost/shop":           "",
		"DB=postgres://app:made-up@db/shop":                     "",
		"DB=postgres://app:made-up@10.0.0.7/shop":               "",
		"DB=postgres://app:made-up@a.b.rds.amazonaws.com/shop":  "",
		"DB=mysql://app:made-up@localhost/shop":                 "",
	} {
		name, value, _ := strings.Cut(setting, "=")
		if b := For(name, value); b.IsDefault() != (want != "") || b.IsDefault() && b.Hosts[0] != want {
			t.Errorf("%s: got %+v, want %q", setting, b, want)
		}
	}
}
