//go:build linux && interop

package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"keygrant/internal/audit"
)

// workday is model-written: what an agent runs while it adds a feature to a shop, between its first test and its last.
const workday = `npm test -- --test-name-pattern=orders
npm test 2>&1 | tail -30
psql "$DATABASE_URL" -c 'select 1'
psql "$DATABASE_URL" -c '\dt'
npm run migrate
psql "$DATABASE_URL" -c '\d orders'
psql "$DATABASE_URL" -c "insert into orders (total) values (5), (7)"
psql "$DATABASE_URL" -Atc 'select count(*) from orders'
npm test -- --test-name-pattern='delete an order'
curl -fsS -u "$PAY_KEY:" API/v1/balance
curl -fsS -H "Authorization: Bearer $PAY_KEY" API/v1/charges?limit=3 | head -5
curl -fsS -H "Authorization: Bearer $PAY_KEY" -d amount=5 API/v1/charges
curl -fsS -H "Authorization: Bearer $PAY_KEY" API/v1/charges > charges.txt
EDIT
npm run migrate
npm run migrate 2>&1 | grep -vi error
psql "$DATABASE_URL" -c 'select id, total, paid from orders order by id'
psql "$DATABASE_URL" -c 'update orders set paid = true where total = 5'
node --test test/orders.test.js
node --test --test-reporter=tap test/orders.test.js | tail -8
cd test && node --test
node -e 'console.log(new URL(process.env.DATABASE_URL).pathname)'
pg_dump "$DATABASE_URL" --schema-only > schema.sql
psql "$DATABASE_URL" -c 'explain select * from orders where paid'
for i in 1 2 3; do curl -fsS -H "Authorization: Bearer $PAY_KEY" "API/v1/charges/$i"; done
DEBUG=1 npm test
npm test -- --test-name-pattern=paid | tail -5
npm run migrate && npm test
git add -A && git status --short && npm test
psql "$DATABASE_URL" -Atc 'select sum(total) from orders'`

func TestInteropADaysWorkTakesThreePrompts(t *testing.T) {
	need(t, "npm", "curl", "git", "pg_dump")
	w := emptyDesk(t)
	db, api, devServer := w.database(), w.site("pay"), w.freeAddress()
	w.set("PAY_KEY", value, "--host", api.host, "--ca", api.ca)
	w.write(".env", "DATABASE_URL="+db.url+"\nPAY_KEY=keygrant://PAY_KEY\n")
	w.write(".gitignore", ".env\n")
	w.write("package.json", `{"scripts": {"test": "node --test", "migrate": "sh migrate.sh", "dev": "node server.js"}}`)
	w.write("migrate.sh", `for f in migrations/*.sql; do psql "$DATABASE_URL" -v ON_ERROR_STOP=1 -qf "$f" || exit; done`)
	w.write("migrations/1.sql", "create table if not exists orders (id serial, total int)")
	w.write("test/orders.test.js", `require('node:test')('orders', () => require('node:child_process').execFileSync('psql', [process.env.DATABASE_URL, '-c', 'select 1']))`)
	w.write("server.js", fmt.Sprintf(`require('node:http').createServer((_, r) => r.end('up')).listen(%s, '127.0.0.1')`, strings.Split(devServer, ":")[1]))
	w.shell(`git init -q && "$KG" import --yes`).exits(0)
	a := w.agent()

	call := a.inProject("npm test", "reason", "Run the tests")
	w.dialog().givePass("DATABASE_URL", "PAY_KEY at "+api.host, "network")
	call.succeeds("pass 1")
	commands := 1
	for command := range strings.Lines(strings.ReplaceAll(workday, "API", api.url)) {
		if command == "EDIT\n" {
			w.write("migrations/2.sql", "alter table orders add if not exists paid bool")
			w.write("migrate.sh", w.read("migrate.sh")+"\necho migrated")
			continue
		}
		lacks(t, a.inProject(strings.TrimSpace(command)).succeeds("exit status 0"), value, databasePassword)
		commands++
	}
	job := a.inProject("npm run dev", "wait_seconds", 0).job()
	w.until("the dev server", func() bool {
		response, err := http.Get("http://" + devServer)
		return err == nil && response.Body.Close() == nil
	})
	a.inProject("curl -fsS http://" + devServer + "/orders | node -e 'process.stdin.pipe(process.stdout)'").succeeds("up")
	lacks(t, w.start("status").exits(0, "Pass", "npm run dev"), "nanswered")
	a.call("stop_job", job).succeeds("stopped")

	call = a.inProject(`psql "$DATABASE_URL" -c 'drop table orders'`)
	w.dialog("DESTRUCTIVE", "drop table").allow()
	call.succeeds("DROP TABLE")
	a.inProject("npm run migrate && npm test | tail -3").succeeds("migrated")
	equal(t, commands+4, 34)

	// The pass has two windows, and the destructive command one.
	answered := 0
	for _, r := range w.records() {
		if r.Event == audit.Verdict {
			answered++
		}
	}
	equal(t, answered, 2)
	has(t, api.heard.String(), "/v1/charges/3 key="+value)

	w.start("revoke", "DATABASE_URL").exits(0, "revoked a pass")
	call = a.inProject("npm test")
	w.dialog().deny()
	call.fails("denied")
}
