//go:build linux && interop

package integration

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"keygrant/internal/audit"
	"keygrant/internal/deliver/postgres"
)

// unwatched stands in for the broker: it revokes nothing and logs nothing.
type unwatched struct{}

func (unwatched) For(life context.Context, _ string) context.Context { return life }
func (unwatched) Poll()                                              {}
func (unwatched) EndAccess(string)                                   {}
func (unwatched) Record(audit.Event, string)                         {}

// The server normalises a password before it stores it, unless that has no normal form.
func TestInteropSCRAMAgreesWithTheServerOnEachPassword(t *testing.T) {
	w := emptyDesk(t)
	db := w.database()
	ca := w.read(db.offerTLS(w))
	logIn := func(user *url.Userinfo, query string) error {
		host := db.address
		if !strings.Contains(query, "sslmode=disable") {
			host = strings.Replace(host, "127.0.0.1", "db.localhost", 1)
		}
		secret := postgres.Secret{Name: "DB", URL: fmt.Sprintf("postgres://%s@%s/shop?%s", user, host, query), Hosts: []string{host}, CA: ca}
		proxy, err := postgres.Start(secret, postgres.Config{Leases: unwatched{}, Log: unwatched{}})
		must(t, err)
		defer proxy.Close(false)
		conn, err := pgx.Connect(t.Context(), strings.Replace(proxy.URL, "verify-full", "require", 1)) // nothing here trusts the listener
		if err != nil {
			return err
		}
		return conn.Close(t.Context())
	}
	for i, password := range []string{
		"plain ", "a,b=c", "I\u00adX", "\u2168\u00a0", "\u2168\a", "\u2168\U0001f511", "a\u200bb", "\u2168\u05d0", "e\u0301", "\u00ad", "a\u1806b",
	} {
		user := url.UserPassword(fmt.Sprint("user", i), password)
		db.administer(w, fmt.Sprintf("create role %s login password '%s'", user.Username(), password))
		for _, query := range []string{"sslmode=disable", "sslmode=verify-full&channel_binding=require", "sslmode=require&channel_binding=disable"} {
			if err := logIn(user, query); err != nil {
				t.Errorf("%+q with %s: %v", password, query, err)
			}
		}
	}
	has(t, fmt.Sprint(logIn(url.UserPassword("app", "wrong"), "sslmode=require&channel_binding=require")), "password authentication failed")
}
