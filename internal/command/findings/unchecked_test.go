//go:build unix

package findings

import (
	"fmt"
	"strings"
	"testing"
)

// report returns what is said of a command, if nothing was approved before.
func (p *project) report(command string) Report {
	return Of(command, p.inspect(command), p.env, []GivenSecret{{Name: "K", Var: "K", Implied: true}}, func(string) string { return "" })
}

func TestTextThatIsLeftUncheckedHasAWarning(t *testing.T) {
	p := newProject(t)
	const typo = "dropdb shop\necho 'it's done'\n"
	p.write("typo.sh", "#!/bin/sh\n"+typo)
	p.write("calls.sh", "sh typo.sh")
	p.write("deep.sh", strings.Repeat("(", 300)+" dropdb shop "+strings.Repeat(" )", 300))
	p.write("long.sh", strings.Repeat("ls\n", 50_000)+"dropdb shop")
	p.write("large.sh", strings.Repeat("# padding\n", 30_000)+"dropdb shop")
	p.write("self.sh", "sh self.sh")
	p.write("takes.sh", "dropdb $1")
	p.write("odd/Makefile", "D = dropdb $(1)\nall:\n\t$(call D,shop)\n")
	p.write("typo/package.json", `{"scripts": {"a": "dropdb shop\necho 'it's done'"}}`)
	many := ""
	for i := range 30 {
		p.write(fmt.Sprint(i, ".sh"), "true")
		many += fmt.Sprintf("sh %d.sh; ", i)
	}
	for _, command := range []string{
		typo, "sh typo.sh", "./typo.sh", "sh calls.sh", ". ./typo.sh", "cd typo && npm run a", "docker run x ./typo.sh",
		`bash -c "dropdb shop; if"`, `eval "dropdb shop; fi"`, `trap "dropdb shop; fi" EXIT`, `pwsh -Command 'dropdb shop; }'`,
		"sh deep.sh", "sh long.sh", "sh large.sh", "sh self.sh", "make -C odd", ". ./takes.sh shop",
		many + "sh takes.sh", many + "docker run x ./deploy.sh",
		strings.Repeat("env ", 41) + "dropdb shop", strings.Repeat("eval ", 9) + "dropdb shop",
		"command -p dropdb shop", "exec -a x dropdb shop", "coproc dropdb shop", "command_not_found_handle() { dropdb shop; }; x",
		"() dropdb shop", `zsh -c '() dropdb shop'`, `zsh -c '() { dropdb shop; }'`, `zsh -c 'function { dropdb shop; }'`,
		`zsh -c 'function () { dropdb shop; }'`, `zsh -c 'function a b { dropdb shop; }; b'`,
		`"$(which dropdb)" shop`, `eval "dropdb $(cat name)"`, `sh -c "$(cat command)"`, `env "$(cat program)" shop`,
	} {
		if report := p.report(command); !report.HasWarning() {
			t.Errorf("%.80q has no warning: %v", command, report.Findings)
		}
	}
	if !p.report("psql $K -c 'drop table users'\necho 'it's done'").Destructive {
		t.Error("the line before a typo is not found to be destructive")
	}
}

func TestNotesAndProseAreNoWarning(t *testing.T) {
	p := newProject(t)
	p.write("gradlew", "#!/bin/sh\nexec \"$(cat java)\" \"$@\"")
	for _, command := range []string{
		"node app.js", "./gradlew test", `gh pr create --body "make sure it's done"`, `gh pr create --body "make it faster"`,
	} {
		if report := p.report(command); report.HasWarning() {
			t.Errorf("%s: %v", command, report.Findings)
		}
	}
}

func TestAHostIsFoundAfterAnyNumberOfOthers(t *testing.T) {
	p := newProject(t)
	p.write("many.js", strings.Repeat("get('http://localhost/');", 2000)+"get('https://other.example/')")
	if !p.report("node many.js").NewHost {
		t.Error("the last host is missed")
	}
}
