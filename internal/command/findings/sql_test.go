//go:build unix

package findings

import (
	"os/exec"
	"strings"
	"testing"

	"keygrant/internal/command/pin"
)

const destructiveCommands = `psql $K -c 'UPDATE users SET admin = true'
psql $K -c 'update only public."Users" as u set (a, b) = (1, 2) returning *'
psql $K -c "update users set note = 'where'"
psql $K -c 'update users set a = (select b from c where d)'
psql $K -c 'update users set a = 1; select 1 where true'
psql $K -c 'update users set a = 1 -- where id = 1'
psql $K -c 'update users set a = 1 where id = 1; update orders set a = 1'
psql $K -c 'update users set a = 1 where 1=1'
psql $K -c 'with x as (update users set a = 1 returning id) select * from x where id = 1'
mysql -e 'update a join b on a.id = b.id set a.x = b.x'
mysql -e 'delete a from a join b on a.id = b.id'
node -e 'db.query("update users set a = 1")'
psql $K -c "ALTER ROLE app WITH PASSWORD 'x'"
psql $K -c 'alter user app nologin'
psql $K -c '\password app'
mysql -e "alter user app identified by 'x'"
mysql -e "set password for app = 'x'"
psql $K -c 'revoke all on users from app'
psql $K -c 'drop/**/table users'
psql $K -c 'drop policy p on users'
mongosh $K --eval 'db.users.remove({})'
python3 -c 'User.objects.all().delete()'
rails runner 'User.delete_all'
django-admin flush
python3 manage.py flush --no-input
python3 -m django flush
docker compose exec web ./manage.py migrate shop zero
alembic downgrade base
uv run alembic -c a.ini downgrade -1
flask db downgrade
rails db:schema:load
bundle exec rake db:rollback
bin/rails db:migrate:reset
php artisan migrate:refresh
mix ecto.reset
npx knex migrate:rollback
npx sequelize-cli db:migrate:undo:all
goose postgres "$K" down
flyway clean
docker compose exec web sh -c 'cd app && django-admin flush'
ssh app.example 'dropdb shop'
pg_restore --clean -d "$K" dump
pg_restore -cO -d "$K" dump
mongorestore --drop --uri "$K"
redis-cli -u "$K" DEL a
helm uninstall shop`

const ordinaryCommands = `psql $K -c 'update users set a = 1 where id = 2'
psql $K -c "update users set a = ';', b = (select 1) WHERE id = 2"
psql $K -c 'update users set a = 1 where 1 = id'
psql $K -c 'insert into a values (1) on conflict (id) do update set b = 2'
psql $K -c 'select * from users for update'
psql $K -c 'select password, updated_at from users'
psql $K -c 'alter role app set search_path = shop'
psql $K -c 'alter table users add column password text'
psql $K -c "select * from users where day = '$(date +%F)'"
psql $K -c '\dt'
cat schema.sql | psql $K -c 'copy lines from stdin'
echo 'select 1' | psql $K
mysql -e 'insert into a values (1) on duplicate key update b = 2'
sqlite3 "$K" 'select 1'
node -e 'db.query("update users set a = $1 where id = $2")'
gh pr create --body 'Update the set of icons'
git commit -m 'alembic downgrade'
git add alembic downgrade
python3 -m django migrate
django-admin migrate shop 0002
alembic upgrade head
rails db:migrate db:seed
rails db:schema:dump
php -v
npx knex migrate:latest
npx prisma migrate dev --name reset
docker compose down
ssh app.example 'ls; grep delete log'
pg_dump --clean -f schema.sql "$K"
pg_restore -Fc -d "$K" dump
mongorestore --uri "$K"
redis-cli -u "$K" get a
cargo clean
npm uninstall left-pad`

func TestDestructiveStatementsAndTools(t *testing.T) {
	p := newProject(t)
	for command := range strings.Lines(destructiveCommands) {
		if !p.report(command).Destructive {
			t.Errorf("not destructive: %s", command)
		}
	}
	for command := range strings.Lines(ordinaryCommands) {
		if report := p.report(command); report.HasWarning() || p.inspect(command).Unpinned != "" {
			t.Errorf("%s: %v %s", command, report.Findings, p.inspect(command).Unpinned)
		}
	}
}

func sqlProject(t *testing.T) *project {
	p := newProject(t)
	p.write("q.sql", "-- drop table users;\ncreate table a (\n  source text,\n  b int\n);\n")
	p.write("db/outer.sql", "select 1;\n\\ir ../q.sql\n\\ir outer.sql\n")
	p.write("package.json", `{"scripts": {"q": "psql $K < q.sql"}}`)
	return p
}

func TestASQLFileIsAScript(t *testing.T) {
	for _, command := range []string{
		`psql "$K" -f q.sql`, `psql -Atfq.sql $K`, `psql $K --file=q.sql`, `psql $K -c 'select 1' --file q.sql`, `psql $K < q.sql`,
		`psql $K -f - < q.sql`, `cat q.sql | psql $K`, `cat schema.sql q.sql | timeout 5 psql $K`, `cat < q.sql | psql $K | head`,
		`psql $K -c '\i q.sql'`, `echo '\i q.sql' | psql $K`, "psql $K <<'E'\nbegin; \\include 'q.sql'\nE",
		"cat <<'E' | psql $K\n\\i q.sql\nE",
		`psql $K -f db/outer.sql`, `cd db && psql $K -f ../q.sql`, `npm run q`,
		`mysql shop < q.sql`, `mysql -e 'source q.sql'`, `mariadb -Be '\. q.sql'`, `sqlite3 a.db < q.sql`, `sqlite3 a.db '.read q.sql'`,
		`sqlite3 -init q.sql a.db`, `sqlcmd -i q.sql`, `cqlsh -f q.sql`, `mongosh $K --file q.sql`, `npx prisma db execute --file q.sql`,
		`wrangler d1 execute shop --file=q.sql`, `docker exec -i db psql < q.sql`, `cat q.sql | docker compose exec -T db psql -U app`,
		`heroku pg:psql -f q.sql`, `psql --comm '\i q.sql'`, `python3 sync.py dbshell < q.sql`,
	} {
		p := sqlProject(t)
		before := p.inspect(command)
		if report := p.report(command); report.HasWarning() || before.Unpinned != "" {
			t.Errorf("%s: %v %s", command, report.Findings, before.Unpinned)
		}
		p.write("q.sql", "drop table users;")
		got := p.findings(command)
		isPinned := p.inspect(command).Pin() != before.Pin()
		if !isPinned || !strings.Contains(got, "! Destructive") || !strings.Contains(got, "q.sql]\ndrop table") {
			t.Errorf("%s: q.sql is not pinned, checked and shown:\n%s", command, got)
		}
	}
}

func TestSQLThatCannotBeShownHasAWarningAndNoGrant(t *testing.T) {
	p := sqlProject(t)
	p.write("large.sql", strings.Repeat("select 1;\n", 30_000))
	p.write("named.sql", `\i :file`)
	for _, command := range []string{
		`psql $K -f missing.sql`, `psql $K < missing.sql`, `psql $K -f large.sql`, `psql $K -f named.sql`, `psql $K -f <(cat q.sql)`,
		`psql $K -c "$(cat q.sql)"`, `q=$(cat q.sql); psql $K -c "begin; $q"`, `sqlite3 a.db "$(cat q.sql)"`,
		`echo "$(cat q.sql)" | psql $K`,
		`sed s/a/b/ q.sql | psql -q $K`, `sed s/a/b/ q.sql | mysql -f shop`, `sqlcmd -imissing`,
		`sed s/a/b/ q.sql | psql $K`, `cat() { tac q.sql; }; cat schema.sql | psql $K`, `cat db/*.sql | psql $K`,
		`psql $K -c '\! sh x.sh'`, `psql $K -c '\cd db' -c '\i q.sql'`, `sqlite3 a.db '.read "|cat q.sql"'`,
	} {
		if report := p.report(command); !report.HasWarning() || p.inspect(command).Unpinned == "" {
			t.Errorf("%s: %v, no grant as %q", command, report.Findings, p.inspect(command).Unpinned)
		}
	}
}

func TestALoopOverSQLFilesIsChecked(t *testing.T) {
	p := newProject(t)
	p.write("run.sh", `psql "$K" -f "$1"`)
	p.write("db/1.sql", "create table a (b int);")
	for _, script := range []string{`for f in db/*.sql; do psql $K -qf "$f"; done`, `cat ./db/*.sql | psql $K`, `sh run.sh db/2.sql`} {
		p.write("migrate.sh", script)
		p.write("db/2.sql", "alter table a add c int;")
		if report := p.report("sh migrate.sh"); report.HasWarning() {
			t.Errorf("%s: %v", script, report.Findings)
		}
		if p.write("db/2.sql", "drop table a;"); !p.report("sh migrate.sh").Destructive {
			t.Errorf("%s: db/2.sql is not checked", script)
		}
	}
}

func TestWhatSQLiteReallyReadsIsPinned(t *testing.T) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("sqlite3 is not installed")
	}
	p := newProject(t)
	p.write("q.sql", "select 'it ran';\n")
	p.write("db/outer.sql", ".read q.sql\n")
	for _, command := range []string{
		"sqlite3 < q.sql", "cat db/outer.sql | sqlite3", "sqlite3 :memory: '.read q.sql'", "sqlite3 --init db/outer.sql :memory: .quit",
		"sqlite3 -cmd '.read q.sql' :memory: .quit",
	} {
		run := exec.CommandContext(t.Context(), "sh", "-c", command)
		run.Dir = p.dir
		out, err := run.CombinedOutput()
		if !strings.Contains(string(out), "it ran") || !strings.Contains(p.inspect(command).Pin(), "/q.sql") {
			t.Errorf("%s: %s %v\n%s", command, out, err, p.inspect(command).Pin())
		}
	}
}

// BenchmarkDestructive is what each call pays, even on a grant.
func BenchmarkDestructive(b *testing.B) {
	const size = 250 << 10
	for name, unit := range map[string]string{
		"rows":     "insert into users (id, name) values (1, 'a');\n",
		"updates":  "update users set a = 1 where id = 2;\n",
		"comments": "update a /* -- update b set c = ( /* $$ ) where d ",
	} {
		pinned := &pin.Result{Scripts: []pin.Script{{IsSQL: true, Text: strings.Repeat(unit, size/len(unit))}}}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Destructive(pinned)
			}
		})
	}
	command := pin.Invocation{Shell: "bash", Script: `curl -sS -u "$K" https://api.example/jobs/1 | jq .state`, Dir: b.TempDir()}
	pinned, err := pin.Follow(b.Context(), command)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("curl", func(b *testing.B) {
		for b.Loop() {
			Destructive(pinned)
		}
	})
}
