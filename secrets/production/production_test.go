package production

import "testing"

func TestIsValue(t *testing.T) {
	for value, want := range map[string]bool{
		"postgres://app:pw@db.prod.example/shop":           true,
		"postgres://app:p/w@DB.PROD.example:5432/shop":     true,
		"redis://:p@ss@shop-prd1.cache.example":            true,
		"mongodb://a:b@one.example:1,prod.example:2/x":     true,
		"https://api.production.example/hook?key=x":        true,
		"app:pw@tcp(prod-db:3306)/shop":                    true,
		"host=db.prod.example password=x":                  true,
		"Server=tcp:prod.example,1433;Password=x":          true,
		"sk_live_madeUp":                                   true,
		"postgres://prod:prod@localhost/shop":              false,
		"postgres://app:pw@db.pre-prod.example/shop":       false,
		"postgres://app:pw@products.example/shop":          false,
		"https://login.live.com/x https://tunnel.live/x?y": false,
		"prod": false,
	} {
		if IsValue(value) != want {
			t.Errorf("IsValue(%q) is %t", value, !want)
		}
	}
}
