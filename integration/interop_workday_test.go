//go:build linux && interop

package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/audit"
)

// The steps are model-written: what an agent runs while it adds refunds to a shop. A blank line ends each.
// API stands for the payment service's URL, and APP for the dev server's.
const (
	morning = `npm test 2>&1 | tail -30

git log --oneline -5 && git status --short

psql "$DATABASE_URL" -c '\dt'

npm run migrate

psql "$DATABASE_URL" -c '\d orders'

psql "$DATABASE_URL" -c "insert into orders (total) values (5), (7) returning *"

psql "$DATABASE_URL" -Atc 'select total from orders' | sort -n | uniq -c

curl -fsS -u "$PAY_KEY:" API/v1/balance

curl -s -H "Authorization: Bearer $PAY_KEY" API/files/charges.json | python3 -m json.tool

curl -s -H "Authorization: Bearer $PAY_KEY" API/files/charges.json | python3 -c 'import json,sys; print(len(json.load(sys.stdin)))'

curl -sS -X POST API/v1/refunds -H "Authorization: Bearer $PAY_KEY" -d charge=ch_1 -w '\n%{http_code}\n'

for i in 1 2 3; do curl -fsS -H "Authorization: Bearer $PAY_KEY" "API/v1/charges/$i"; done

mkdir -p tmp && curl -fsS -u "$PAY_KEY:" API/files/charges.json -o tmp/charges.json && wc -c tmp/charges.json

[ -n "$SESSION_SECRET" ] && echo "SESSION_SECRET is set" || echo missing

node -e 'console.log(new URL(process.env.DATABASE_URL).pathname)'

cat > migrations/2.sql <<'EOF'
alter table orders add column if not exists refunded boolean default false;
EOF

npm run migrate 2>&1 | grep -v NOTICE

psql "$DATABASE_URL" <<'SQL'
begin;
update orders set refunded = true where total = 5;
select * from orders order by id;
commit;
SQL

cat > tmp/check.js <<'EOF'
// See https://docs.pay.example/refunds
console.log(Object.keys(process.env).filter((name) => name.endsWith('_KEY')));
EOF
node tmp/check.js

sed -i 's/_KEY/_URL/' tmp/check.js && node tmp/check.js

sh scripts/report.sh

python3 - <<'EOF'
import os
print("configured:", "PAY_KEY" in os.environ)
EOF

npm test -- --test-name-pattern='delete an order'

NODE_ENV=test node --test test/orders.test.js`

	afternoon = `node -e 'console.log(process.env.WEBHOOK_SECRET.length)'

curl -fsS APP/orders

curl -s -o /dev/null -w '%{http_code}' -X POST APP/webhook -H "X-Secret: $WEBHOOK_SECRET" -d '{"url": "https://shop.example/thanks"}'

sleep 1; curl -si APP/health | head -1

sh scripts/report.sh | column -t

psql "$DATABASE_URL" -c 'select count(*) from orders' && curl -fsS -u "$PAY_KEY:" API/v1/refunds

pg_dump "$DATABASE_URL" --schema-only > schema.sql

pg_dump "$DATABASE_URL" --schema-only | grep -v restrict | cksum

psql "$DATABASE_URL" -c 'explain analyze select * from orders where refunded'

psql "$DATABASE_URL" -c "\copy orders to 'tmp/orders.csv' csv header" && head -3 tmp/orders.csv

grep -rn "https://docs.pay.example" --include='*.js' . | head

cd test && node --test --test-reporter=tap | tail -8

DEBUG=shop:* timeout 60 npm test

npm run lint

npm run build && ls -la dist

rm -rf tmp dist

npm run migrate && npm run lint && npm test 2>&1 | grep -E '(pass|fail) [0-9]'

git checkout -b refunds && git add -A && git diff --cached --stat

git commit -m "Add refunds, as in https://docs.pay.example/refunds"

echo '- Refunds: https://docs.pay.example/refunds' >> README.md

npm test >/dev/null 2>&1 && git commit -am "$(cat <<'EOF'
Describe refunds, which closes https://tracker.example/shop/12
EOF
)"

git log --stat -2 | cat`
)

// messyShop returns an imported project with files for development and production, a bound key, a database and a git hook.
func messyShop(t *testing.T) (w *world, api *site, devServer string) {
	need(t, "npm", "curl", "git", "pg_dump", "python3", "column")
	w = emptyDesk(t)
	w.env = append(w.env, "SHELL=/bin/bash")
	db := w.database()
	api, devServer = w.site("pay"), w.freeAddress()
	api.files = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"id": "ch_1"}]`) })
	_, port, _ := strings.Cut(devServer, ":")
	for name, text := range map[string]string{
		".env": "# Ask before you change these\nPORT=" + port + "\nexport SESSION_SECRET='session-Zq8vN3xKp7Lw2RtY'\n" +
			"DATABASE_URL=\"" + db.url + "\" # local\n",
		".env.development": "PAY_KEY=" + value + "\n",
		".env.local":       "SESSION_SECRET=local-Hs5bW9cJm4Tq6XzA\n",
		".env.production":  "DATABASE_URL=postgres://app:live-Bx6tM1rQe9Ly@127.0.0.1:1/shop\nPAY_KEY=live-Wd3kF8sAz5Nc7JuH\n",
		".env.example":     "DATABASE_URL=\nPAY_KEY=\n",
		".gitignore":       ".env*\n!.env.example\ntmp\ndist\n",
		"README.md":        "# Shop\n",
		"package.json": `{"scripts": {"test": "node --test", "migrate": "sh scripts/migrate.sh", "dev": "node --env-file=.env server.js",
			"lint": "node --check server.js", "build": "mkdir -p dist && cp server.js dist/"}}`,
		"scripts/migrate.sh": `for f in migrations/*.sql; do psql "$DATABASE_URL" -v ON_ERROR_STOP=1 -qf "$f" || exit; done; echo migrated`,
		"migrations/1.sql":   "create table if not exists orders (id serial, total int)",
		"test/orders.test.js": `const { execFileSync } = require('node:child_process');
			require('node:test')('orders', () => execFileSync('psql', [process.env.DATABASE_URL, '-c', 'select 1']))`,
		"server.js": `require('node:http').createServer((_, r) => r.end('up'))
			.listen(process.env.PORT, '127.0.0.1', () => console.log('listening with', process.env.PAY_KEY ? 'a key' : 'nothing'))`,
	} {
		w.write(name, text)
	}
	w.shell(`git config --global user.name a && git config --global user.email a@example.com &&
		git init -q && git add -A && git commit -qm first && "$KG" import --yes`).exits(0)
	w.allowed("set", ".env.development/PAY_KEY", "--keep", "--host", api.host, "--ca", api.ca).exits(0)
	return w, api, devServer
}

// answers counts the requests that a person has answered.
func (w *world) answers() (count int) {
	for _, r := range w.records() {
		if r.Event == audit.Verdict {
			count++
		}
	}
	return count
}

func TestInteropAnAgentsDayTakesThreeDialogs(t *testing.T) {
	w, api, devServer := messyShop(t)
	a, before, steps := w.agent(), w.answers(), 0
	step := func(command string, more ...any) *pending {
		steps++
		return a.inProject(command, more...)
	}
	addresses := strings.NewReplacer("API", api.url, "APP", "http://"+devServer)
	unasked := func(commands string) {
		for command := range strings.SplitSeq(addresses.Replace(commands), "\n\n") {
			t.Log(command)
			lacks(t, step(command).succeeds("exit status 0"), value, databasePassword)
		}
	}

	// The first two dialogs are this command's and the pass's.
	call := step("npm test", "reason", "Run the tests")
	w.dialog("Project: project", "Environment: development").
		givePass("Real values: DATABASE_URL, SESSION_SECRET", "Placeholder only: PAY_KEY")
	call.succeeds("pass 1")
	w.write("scripts/report.sh", `psql "$DATABASE_URL" -Atc 'select sum(total) from orders'`)
	unasked(morning)

	call = step("openssl rand -hex 24", "store_as", "WEBHOOK_SECRET")
	w.dialog("Why it asks", "will cover the new secret too").allow()
	call.succeeds("stored as WEBHOOK_SECRET")

	job := step("npm run dev", "wait_seconds", 0).job()
	w.until("the dev server", func() bool {
		response, err := http.Get("http://" + devServer)
		return err == nil && response.Body.Close() == nil
	})
	w.write("scripts/report.sh", w.read("scripts/report.sh")+"\n"+`curl -fsS -u "$PAY_KEY:" `+api.url+"/v1/balance")
	unasked(afternoon)
	lacks(t, w.start("status").exits(0, "Pass", "npm run dev", "WEBHOOK_SECRET"), "nanswered")
	a.call("stop_job", job).succeeds("stopped")
	unasked("npm test")

	equal(t, steps, 50)
	equal(t, w.answers()-before, 2) // a pass is one answer, in two dialogs
	has(t, api.heard.String(), "/v1/charges/3 key="+value)

	call = a.inProject(`psql "$DATABASE_URL" -c 'drop table orders'`)
	w.dialog("DESTRUCTIVE", "it looks destructive").deny()
	call.fails("denied")
	w.start("revoke", "DATABASE_URL").exits(0, "revoked a pass")
	call = a.inProject("npm test")
	w.dialog().deny()
	call.fails("denied")
}

func TestInteropAPersonsDayTakesTwoDialogs(t *testing.T) {
	w, _, _ := messyShop(t)
	w.write(w.root+"/home/.bashrc", "PS1='ready> '")
	w.write(".git/hooks/pre-commit", "#!/bin/sh\nnpm test\n")
	before := w.answers()

	c := w.terminal("exec")
	w.dialog("Whatever is typed", "Environment: development").allow()
	for range 10 {
		c.sees("ready> ").enters("npm run dev").sees("listening with a key").types("\x03")
	}
	c.sees("ready> ").enters(`psql "$DATABASE_URL" -Atc 'select 6 * 7 || chr(33)'`).sees("42!")
	c.enters("echo more >> README.md; git commit -am 'Say more'").sees("pass 1", "1 file changed")
	c.enters("exit").exits(0)

	p := w.start("show", ".env.development/PAY_KEY")
	w.dialog("real value").allow()
	d := w.dialog(value)
	time.Sleep(approval.TypingTime)
	d.press("Done")
	p.exits(0)
	equal(t, w.answers()-before, 2)
}
