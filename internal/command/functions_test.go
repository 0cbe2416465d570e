//go:build unix

package command

import (
	"strings"
	"testing"
)

// newToolShop is a shop with the files that the commands below name.
func newToolShop(t *testing.T) shop {
	s := newShop(t)
	for name := range strings.FieldsSeq("ok.sh web/ok.sh dist/main.js app/lib/m.js") {
		s.write(name, "true")
	}
	s.write("app/package.json", `{"main": "lib/m.js", "scripts": {"start": "node .", "dev": "nodemon"}}`)
	s.write("bin/www", "#!/usr/bin/env node")
	s.write("drop.sh", "dropdb x")
	s.write("q.sql", "select 1;")
	s.write("if.mk", "ifdef CI\nFLAGS = -v\nendif\nall:\n\t./ok.sh")
	return s
}

func TestFunctionsAndLaunchersKeepTheirGrants(t *testing.T) {
	s := newToolShop(t)
	const commands = `main() { cd web; ./ok.sh; }; main "$@"
main() { local d=web; sh "$d/ok.sh"; }; main
main() { source .venv/bin/activate; python3 manage.py migrate; }; main
build() { (cd web && ./ok.sh); }; build; ./ok.sh
cleanup() { cd /; }; trap cleanup EXIT; ./ok.sh
f() { psql "$K"; }; f
f() { psql "$K"; }; f < q.sql
if true; then S=ok.sh; sh $S; fi
psql "$K" -c '\copy t from stdin' < data/orders.csv
while read t; do mysql -e 'select 1'; done < data/ids.txt
sqlite3 "$(ls *.db)" 'select 1'
clickhouse-client -f CSV -q 'select 1'
make -f if.mk
GIT_PAGER=cat git log
git -c credential.helper='!f() { echo "password=$K"; }; f' push
sudo -E curl localhost
uv run --frozen pytest
cd app && npm start
cd app && npm run dev
node dist/main
node bin/www
go run -race ./api
docker build -t node .
docker run img python /app/x.py
gh pr create --title 'make it faster'
T=$(mktemp); curl -o "$T" localhost; jq . "$T"
curl -O -H "A: $K" localhost/a.csv && ./ok.sh
wget --header "A: $K" localhost/a.csv && ./ok.sh
rsync -a . host:/srv && npm test
find . -name '*.log' -exec rm {} +`
	for command := range strings.SplitSeq(commands, "\n") {
		if a := s.analyze(command); a.NoGrantReason != "" || a.UnknownLoads != nil || s.report(command).HasWarning() {
			t.Errorf("%s: no grant as %q, or a warning", command, a.NoGrantReason)
		}
	}
}

func TestWhatAFunctionOrGitRunsIsWarnedOf(t *testing.T) {
	s := newToolShop(t)
	for command, want := range map[string]string{
		`p() { echo "$K"; }; p > f`:           "K is written to the file f",
		`p() { echo "$K"; }; p | base64`:      "K is passed through base64",
		`e() { base64; }; echo "$K" | e`:      "K is passed through base64",
		`f() { sh; }; f < drop.sh`:            "Destructive",
		`GIT_SSH_COMMAND='dropdb x' git push`: "Destructive",
		`EDITOR='dropdb x' git commit`:        "Destructive",
	} {
		var texts []string
		for _, finding := range s.report(command).Findings {
			texts = append(texts, finding.Text)
		}
		if !strings.Contains(strings.Join(texts, "\n"), want) {
			t.Errorf("%s: got %q, want %q", command, texts, want)
		}
	}
}

func TestAScriptThatIsDownloadedUnderItsOwnNameEarnsNoGrant(t *testing.T) {
	s := newToolShop(t)
	for _, command := range []string{"curl -fsSLO localhost/ok.sh && sh ok.sh", "wget -N localhost/ok.sh; ./ok.sh"} {
		if s.analyze(command).NoGrantReason == "" {
			t.Errorf("%s earns a grant", command)
		}
	}
}
