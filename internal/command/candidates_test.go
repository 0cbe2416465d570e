//go:build unix

package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/command/pin"
)

// Without a warning, each of these would run under a pass.
func TestAValueThatAVariableMayHaveIsWarnedOf(t *testing.T) {
	s := newShop(t)
	s.write("drop.sql", "drop table x;")
	s.write("to-prod.sh", `psql "$K" -c "drop table x"`)
	s.write("push.sh", "git push --force")
	s.write("with.sh", `exec "$@"`)
	for _, script := range []string{
		`rails "db:${1:-drop}"`,
		`./to-$1.sh`,
		`S=${S:-./to-prod.sh}; $S`,
		`cd "$(git rev-parse --show-toplevel)"; ./to-prod.sh`,
		`F=""; if [ -n "$X" ]; then F=--force; fi; git push $F`,
		`for m in GET DELETE; do curl -X $m localhost; done`,
		`f() { rails db:$1; }; f drop`,
		`f() { "$@"; }; f sh push.sh`,
		`sh with.sh ./push.sh`,
		`main() { cd web; ../to-prod.sh; }; main`,
		`watch 'git push -f'`, `flock lock git push -f`, `sudo -u git ./to-prod.sh`, `git -c alias.z='!dropdb x' z`,
	} {
		if s.write("run.sh", script); !s.report("sh run.sh prod").Destructive {
			t.Errorf("%s is not destructive", script)
		}
	}
	for _, makefile := range []string{
		"F = -v\nF += --force\nall:\n\tgit push $(F)",
		"F := -v\nF := $(F) --force\nall:\n\tgit push $(F)",
		"ifdef X\nS = run.sh\nelse\nS = to-prod.sh\nendif\nall:\n\tsh $(S)",
		"all: M = DELETE\nall:\n\tcurl -X $(M) localhost",
		"all:\n\tgit push $(if $(X),--force)",
		"all: drop.sql\n\tpsql $$K -f $^",
		"all: drop.done\n%.done: %.sql\n\tpsql $$K -f $<",
		"T := $(strip $(K))\nall:\n\techo $(T) > out",
		"run = sh $(1)\nall:\n\tcd . && $(call run,to-prod.sh)",
	} {
		s.write("run.sh", "true")
		if s.write("x.mk", makefile); !s.report("make -f x.mk").HasWarning() {
			t.Errorf("%q has no warning", makefile)
		}
	}
}

func TestAScriptThatRunsIsPinnedOrEarnsNoGrant(t *testing.T) {
	s := newShop(t)
	for name := range strings.FieldsSeq("x.sh job.wsgi job.py other.py pkg/__main__.py") {
		s.write(name, "true")
	}
	s.write("dot.mk", ".build/x:\n\tsh x.sh\nall:\n\ttrue")
	s.write("goal.mk", "a:\n\ttrue\n.DEFAULT_GOAL :=\nb:\n\tsh x.sh")
	for command, runs := range map[string]string{
		"make -f dot.mk": "x.sh", "make -f goal.mk": "x.sh",
		"python3 -u job.wsgi other.py": "job.wsgi", "python3 -Bmpkg other.py": "pkg/__main__.py", "python3 -i other.py < job.py": "job.py",
		"npm test --script-shell=./x.sh": "x.sh", "npm test --node-options=--require=./x.js": "x.js",
		"ls | xargs --replace=job.py sh job.py": "x.sh",
	} {
		a := s.analyze(command)
		if a.NoGrantReason == "" && !slices.ContainsFunc(a.Scripts, func(s pin.Script) bool { return s.Label == runs }) {
			t.Errorf("%s earns a grant without %s", command, runs)
		}
	}
}

func TestEverydayScriptsKeepTheirGrantsAndHaveNoWarning(t *testing.T) {
	s := newShop(t)
	s.write("x.sh", "true")
	s.write("x.mk", "export PATH := $(CURDIR)/node_modules/.bin:$(PATH)\nall:\n\tsh x.sh")
	calls := `check() { curl "localhost/$1"; curl -I "localhost/$1"; }`
	for i := range 200 {
		calls += fmt.Sprint("\ncheck page", i)
	}
	s.write("smoke.sh", calls)
	for _, command := range []string{"sh smoke.sh", "cd web && ls && cd - && sh x.sh", "make -f x.mk"} {
		if why := s.analyze(command).NoGrantReason; why != "" || s.report(command).HasWarning() {
			t.Errorf("%s: no grant as %q, or a warning", command, why)
		}
	}
	if s.analyze("cd - && sh x.sh").NoGrantReason == "" {
		t.Error("a first cd - may lead anywhere")
	}
}
