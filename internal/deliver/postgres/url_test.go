package postgres

import (
	"strings"
	"testing"
)

func TestTheCommandsURLChangesAsLittleAsItCan(t *testing.T) {
	const own = "?schema=x&sslmode=require&pgbouncer=true&channel_binding=require&options=-c%20a%3Db"
	for _, c := range []struct{ url, listeners, given string }{
		{"postgres://app:pw@DB.example.com/shop", "db.example.com:5432", "postgres://app:once@DB.example.com/shop"},
		{"postgres://app:pw@DB.example.com./shop?", "db.example.com:9", "postgres://app:once@DB.example.com.:9/shop?"},
		{"postgres://app:pw@10.0.0.7/shop", "127.54.32.10:9", "postgres://app:once@127.54.32.10:9/shop"},
		{"postgresql://a%40b:p@s#s@[::1]:1,b:2", "[::1]:9 b:2", "postgresql://a%40b:once@[::1]:9,b:2"},
		{"postgresql+asyncpg://app:pw@a:6543/my%20shop" + own, "a:6543", "postgresql+asyncpg://app:once@a:6543/my%20shop" + own},
		{"postgres://app:pw@a?sslrootcert=ca.pem&sslnegotiation=direct", "a:5432", "postgres://app:once@a?sslrootcert=my%20roots&sslnegotiation=postgres"},
		{"postgres:///shop?host=a,b&port=7&user=app&%70assword=pw", "a:7 b:9", "postgres:///shop?host=a,b&port=7,9&user=app&%70assword=once"},
		{"postgres://app:pw@/shop?host=a", "a:5432", "postgres://app:once@/shop?host=a"},
		{"postgres://app:pw@/shop?host=a", "a:9", "postgres://app:once@/shop?host=a&port=9"},
		{"postgres://app:other@a/shop?password=pw&require_auth=md5", "a:5432", "postgres://app:once@a/shop?password=once&require_auth=scram-sha-256"},
	} {
		parsed, err := parse(c.url)
		must(t, err)
		if given := parsed.rewriteURL("once", strings.Fields(c.listeners), "my roots"); given != c.given {
			t.Errorf("%s: got %s", c.url, given)
		}
	}
}

func TestOnlyAURLThatIsSureToWorkIsProven(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for rest, want := range map[string]bool{
		"db.example.com/shop?sslmode=verify-full": CanMapNames(), "db.example.com/shop?sslrootcert=system": CanMapNames(),
		"localhost/shop": false, "localhost/shop?sslmode=verify-full": false, "db.example.com/shop?sslmode=require": false,
		"db.tail1.ts.net/shop": false, "10.0.0.7/shop?sslmode=verify-full": false, "db.example.com?sslmode=verify-full&sslrootcert=ca.pem": false,
	} {
		for _, hasNamespaces := range []bool{true, false} {
			if err := CheckProven("postgres://app:pw@"+rest, func() bool { return hasNamespaces }); (err == nil) != (want && hasNamespaces) {
				t.Errorf("%s, with namespaces %v: got %v", rest, hasNamespaces, err)
			}
		}
	}
}

func TestAURLThatCannotBeHonouredIsRefusedWithoutBeingQuoted(t *testing.T) {
	for rest, want := range map[string]string{
		"app@db/shop":                                "no password",
		":hunter2@db/shop":                           "no user",
		"app:hunter2@/shop":                          "Unix socket",
		"app:hunter2@%2Ftmp/shop":                    "Unix socket",
		"app:hunter2@db/shop?host=/tmp":              "Unix socket",
		"app:hunter2@db:0/shop":                      "not well formed",
		"app:hunter2/x@db/shop":                      "%2F",
		"app:x@hunter2?x@db/shop":                    "%3F",
		"app:hunter2%@db/shop":                       "%25",
		"app:hunter2@db/shop\n":                      "line break",
		"app:hunter2@db?sslcert=a":                   "client certificate",
		"app:hunter2@db?hostaddr=127.0.0.1":          "hostaddr",
		"app:hunter2@db?service=a":                   "service",
		"app:hunter2@db?sslfactory=a":                "does not support",
		"app:hunter2@localhost,db?sslmode=disable":   "turns TLS off",
		"app:hunter2@db?sslmode=hunter2":             "sslmode",
		"app:hunter2@db?sslmode=require&sslmode=off": "more than once",
		"app:hunter2@db?gssencmode=require":          "GSSAPI",
		"app:hunter2@db?require_auth=gss":            "no login by password",
		"app:hunter2@db?require_auth=md5,!none":      "require_auth",
		"app:hunter2@db?channel_binding=yes":         "channel_binding",
	} {
		if _, err := Hosts("postgres://" + rest); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", rest, err, want)
		}
	}
}

func TestEveryHostOfAURLMustBeBound(t *testing.T) {
	for bound, fits := range map[string]bool{
		"a.example.com b.example.com": true, "*.example.com": true, "a.example.com:5432 b.example.com:6543": true,
		"a.example.com": false, "*.example.com:5432": false, "example.com": false,
	} {
		err := Check("postgres://app:pw@a.example.com,b.example.com:6543/shop", strings.Fields(bound))
		if (err == nil) != fits || !fits && !strings.Contains(err.Error(), "--host a.example.com:5432,b.example.com:6543") {
			t.Errorf("%s: %v", bound, err)
		}
	}
}
