//go:build unix

package command

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/command/findings"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

func read(t testing.TB, name string) string {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// A shop is the project in testdata/shop.txt, where a line that begins with "-- " names a file.
type shop struct {
	testing.TB
	dir string
	env map[string]string
}

func newShop(t testing.TB) shop {
	s := shop{t, shell.Resolve("", t.TempDir()), map[string]string{"PATH": "/usr/bin:/bin", "HOME": t.TempDir()}}
	for _, file := range strings.Split("\n"+read(t, "testdata/shop.txt"), "\n-- ")[1:] {
		name, text, _ := strings.Cut(file, "\n")
		s.write(name, text+"\n")
	}
	return s
}

func (s shop) write(name, text string) {
	_ = os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700)
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o700); err != nil {
		s.Fatal(err)
	}
}

func (s shop) analyze(command string) *Analysis {
	a, err := Analyze(s.Context(), pin.Invocation{Shell: "bash", Script: command, Dir: s.dir, Env: shell.NewEnv(s.env)})
	if err != nil {
		s.Fatal(err)
	}
	return a
}

func (s shop) report(command string) findings.Report {
	secrets := []findings.GivenSecret{{Name: "K", Var: "K", Implied: true}}
	return s.analyze(command).Findings(command, s.env, secrets, func(string) string { return "" })
}

// lost are the everyday commands that used to earn a grant, and now ask each time.
const lost = `
for t in users orders; do psql "$K" -c "select count(*) from $t"; done
scripts/with-env.sh node server.js
for d in web api; do (cd "$d" && make test); done`

// Each line of testdata/everyday.txt is a model-written command, after what it got
// when keygrant still interpreted scripts: a grant or not, and a warning or not.
func TestEverydayCommandsKeepTheirGrants(t *testing.T) {
	s := newShop(t)
	had, kept := 0, 0
	for line := range strings.Lines(read(t, "testdata/everyday.txt")) {
		command := strings.TrimSpace(line[len("grant quiet"):])
		why, isLost := s.analyze(command).NoGrantReason, slices.Contains(strings.Split(lost, "\n"), command)
		if strings.HasPrefix(line, "grant") {
			had++
			if why == "" {
				kept++
			}
			if (why != "") != isLost {
				t.Errorf("%s: no grant as %q", command, why)
			}
		}
		if report := s.report(command); report.HasWarning() && !strings.HasPrefix(line[len("grant "):], "warns") && !isLost {
			t.Errorf("%s: %v", command, report.Findings)
		} else if report.HasWarning() {
			t.Logf("%s has a warning", command)
		}
	}
	if t.Logf("%d of %d keep their grant", kept, had); kept*10 < had*9 {
		t.Error("that is under nine in ten")
	}
}

func TestACommandsOwnOutputCostsItNoGrant(t *testing.T) {
	s := newShop(t)
	pins := map[string]string{}
	for line := range strings.Lines(read(t, "testdata/everyday.txt")) {
		command := strings.TrimSpace(line[len("grant quiet"):])
		pins[command] = s.analyze(command).Pin()
	}
	const outputs = `test.log report.json out.csv sync.log backup.sql backup.sql.gz dump.sql response.json report.csv out.json issues.json
		infra/plan.bin deploy.log server.log api/bin/api dist/app.js data/orders.csv package-lock.json`
	for name := range strings.FieldsSeq(outputs) {
		s.write(name, "new\x00")
	}
	for command, before := range pins {
		if after := s.analyze(command).Pin(); after != before {
			t.Errorf("%s: the pin was\n%s\nand is\n%s", command, before, after)
		}
	}
}

func TestOnlyTheNamedTargetOrScriptIsWarnedOf(t *testing.T) {
	s := newShop(t)
	for command, want := range map[string]bool{
		"make test": false, "make": false, "npm test": false, "npm run db:migrate": false, "make db-drop": true, "npm run db:reset": true,
	} {
		if got := s.report(command).Destructive; got != want {
			t.Errorf("%s: destructive is %v", command, got)
		}
	}
}

// BenchmarkAnalyze is what each call pays, even on a grant.
func BenchmarkAnalyze(b *testing.B) {
	s := newShop(b)
	for _, command := range []string{`curl -sS -u "$K" https://api.example | jq .id`, "npm test", "make test", "./scripts/ci.sh"} {
		b.Run(strings.Fields(command)[0], func(b *testing.B) {
			for b.Loop() {
				s.analyze(command)
			}
		})
	}
}
