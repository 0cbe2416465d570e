//go:build linux && interop

package integration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// administer runs statements as the superuser, and returns what they print.
func (d *database) administer(w *world, statements ...string) string {
	_, port, _ := net.SplitHostPort(d.address)
	args := []string{"-At", "-h", d.dir, "-p", port, "-U", "postgres"}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	return w.spawn(d.command(w, "psql", args...)).exits(0)
}

// offerTLS gives the server a certificate for db.localhost, and returns the file that vouches for it.
func (d *database) offerTLS(w *world) (ca string) {
	site := w.site("db")
	key, err := x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey)
	must(w.t, err)
	d.write(w, "data/server.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	d.write(w, "data/server.crt", w.read(site.ca))
	d.administer(w, "alter system set ssl = on", "select pg_reload_conf()")
	w.until("TLS", func() bool { return d.administer(w, "show ssl") == "on\n" })
	return site.ca
}

const nodePostgres = `
const { Client, Pool } = require("pg");
(async () => {
	const connectionString = process.env.DATABASE_URL;
	const pool = new Pool({ connectionString, max: 5 });
	const results = await Promise.all([...Array(40).keys()].map((n) => pool.query({ name: "same", text: "select $1::int n", values: [n] })));
	console.log("pool", results.reduce((sum, result) => sum + result.rows[0].n, 0));
	await pool.query("selec").catch((error) => console.log("code", error.code));
	await pool.end();
	const insistent = new Client({ connectionString: connectionString.split("?")[0], ssl: { rejectUnauthorized: false } });
	await insistent.connect();
	console.log("encrypted", insistent.connection.stream.encrypted, (await insistent.query("select 1")).rowCount);
	await insistent.end();
})();`

const postgresWork = `set -e
server=${DATABASE_URL%%/shop*}
psql "$DATABASE_URL" -qc 'create table if not exists orders as select generate_series(1, 100000) id'
psql "$DATABASE_URL" -Atc "select current_setting('application_name'), ssl from pg_stat_ssl where pid = pg_backend_pid()"
pg_dump -Fc "$DATABASE_URL" > dump
createdb --maintenance-db "$DATABASE_URL" "$1"
pg_restore -j 2 -d "$server/$1" dump
PGSSLMODE=require psql "$server/$1" -Atc "select 'restored', count(*) from orders"
psql "$server/absent" || true
node client.js
echo "proxy=$HTTPS_PROXY."

set +e
{
	env; tr '\0' '\n' < /proc/$$/environ
	psql "$DATABASE_URL" -c 'select * from pg_stat_activity' -c 'show all' -c 'select * from pg_authid'
	psql "$DATABASE_URL&user=postgres" -c 'select 1'
	psql "$DATABASE_URL&password=guess" -c 'select 1'
	psql "$DATABASE_URL&host=127.0.0.1&port=$REAL_PORT" -c 'select 1'
} > loot 2>&1
true`

func TestInteropPostgresClientsWorkWithoutThePassword(t *testing.T) {
	need(t, "node", "tsc", "pg_dump")
	w := emptyDesk(t)
	db := w.database()
	ca := db.offerTLS(w)
	db.administer(w, "alter role app createdb")
	_, port, _ := net.SplitHostPort(db.address)
	tsc, _ := exec.LookPath("tsc")
	w.write("client.js", nodePostgres)
	w.write("work.sh", "export NODE_PATH="+filepath.Dir(filepath.Dir(tsc))+" REAL_PORT="+port+"\n"+postgresWork)
	// keygrant would find enough in the script to ask again, so it is hidden as a dependency's would be.
	w.write("work.js", `require("child_process").execFileSync("sh", ["work.sh", process.argv[2]], { stdio: "inherit" })`)

	url := strings.Replace(db.url, "127.0.0.1", "db.localhost", 1) + "?sslmode=require&channel_binding=require&application_name=till"
	w.pipe(url, "set", "DATABASE_URL", "--host", "other.localhost").exits(1, "--host db.localhost:"+port)
	w.pipe(url, "set", "DATABASE_URL", "--host", "db.localhost", "--read-only").exits(1, "are for HTTP")
	w.set("DATABASE_URL", url, "--project", "--host", "db.localhost", "--ca", ca)
	w.set("UNVERIFIED", url, "--host", "db.localhost")
	w.write(".env", "DATABASE_URL=keygrant://DATABASE_URL\n")

	check := func(output string) {
		has(t, output, "till|t", "restored|100000", `database "absent" does not exist`, "pool 780", "code 42601", "encrypted true 1", "proxy=.")
		has(t, w.read("loot"), "DATABASE_URL=postgres://app:", "only for the user in its URL", "not the one in this run's URL", "password authentication failed")
		lacks(t, output, databasePassword)
		w.nowhereOnDisk(databasePassword)
	}
	a := w.agent()
	call := a.inProject("node work.js first")
	w.dialog("Placeholder only:").givePass()
	check(call.succeeds())
	check(a.inProject("node work.js second").succeeds())
	has(t, w.story(), "login", "egress", "pass")

	w.with("PGSSLROOTCERT="+ca, "SSL_CERT_FILE="+ca, "PGSSLMODE=disable").allowed("exec", "UNVERIFIED", "--", "sh", "-c", `psql "$UNVERIFIED" 2>/dev/null`).
		exits(2, "unknown authority", "keygrant set UNVERIFIED --keep --ca FILE", "--allow-raw")
}

func TestInteropPgxWorksUntilTheURLIsRevoked(t *testing.T) {
	w := emptyDesk(t)
	db := w.database()
	w.set("DB", strings.Replace(db.url, "@", "@"+w.freeAddress()+",", 1)+"?target_session_attrs=read-write", "--host", "127.0.0.1")
	holder, url := w.lendURL("DB")
	ctx, stop := context.WithTimeout(t.Context(), 2*patience)
	defer stop()
	connect := func() *pgx.Conn {
		conn, err := pgx.Connect(ctx, url)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close(ctx) })
		return conn
	}
	listener, worker := connect(), connect()

	_, err := listener.Exec(ctx, "create table orders (id int); listen news")
	must(t, err)
	copied, err := worker.CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"id"}, pgx.CopyFromSlice(200000, func(i int) ([]any, error) { return []any{i}, nil }))
	must(t, err)
	equal(t, copied, 200000)
	_, err = worker.Exec(ctx, "select pg_notify('news', count(*)::text) from orders where id < $1", 7)
	must(t, err)
	news, err := listener.WaitForNotification(ctx)
	must(t, err)
	equal(t, news.Payload, "7")
	equal(t, news.PID, worker.PgConn().PID())

	sleeping := func() bool {
		return db.administer(w, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == "1\n"
	}
	ended := make(chan error, 1)
	sleep := func() {
		go func() {
			_, err := worker.Exec(ctx, "select pg_sleep(600)")
			ended <- err
		}()
		w.until("the query", sleeping)
	}
	sleep()
	must(t, worker.PgConn().CancelRequest(ctx))
	var cancelled *pgconn.PgError
	equal(t, errors.As(<-ended, &cancelled) && cancelled.Code == "57014", true)

	sleep()
	w.start("revoke", "DB").exits(0)
	equal(t, <-ended != nil && listener.Ping(ctx) != nil && ctx.Err() == nil, true)
	w.until("the server to stop the query", func() bool { return !sleeping() })
	_, err = pgx.Connect(ctx, url)
	has(t, err.Error(), "DB was revoked")
	w.write("returned", "")
	holder.exits(0, "its open connections were closed")
}
