//go:build unix

package pin

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/command/shell"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of TestGeneratedCommandsAgainstWhatReallyRuns")
	commands = flag.Int("commands", 500, "how many commands it runs")
)

// A project is a tree in which each script, when it runs, writes its own label to $RAN.
type project struct {
	t   *testing.T
	dir string
	env map[string]string
}

const makefileText = `ENV = dev
STAGE ?= dev
NOW := $(STAGE)
ifeq ($(ENV),prod)
CHOSEN = a.sh
else ifdef OTHER
CHOSEN = deploy-dev.sh
else
CHOSEN = b.sh
endif
ifneq ($(shell cat which),dev)
HIDDEN = a.sh
else
HIDDEN = b.sh
endif
override FORCED = dev
LIST = deploy
LIST += stage
export SENT = prod
.PHONY: deploy stage chosen hidden own all sub sent forced moved
deploy:
	@./deploy-$(ENV).sh
stage: ; @./deploy-$(NOW).sh
chosen:
	@sh $(CHOSEN) # a comment
hidden:
	@sh $(HIDDEN)
own: ENV = prod
own: deploy
all: $(LIST)
sub:
	@$(MAKE) -s -C $(ROOT)/web deploy
sent:
	@./deploy-$$SENT.sh
forced:
	@./deploy-$(FORCED).sh
moved:
	@cd $(ROOT)/web && \
	  sh a.sh
	@sh b.sh
ship-%:
	@./deploy-$*.sh
`

func newProject(t *testing.T) *project {
	t.Helper()
	p := &project{t: t, dir: shell.Resolve("", t.TempDir())}
	p.env = map[string]string{"PATH": "/usr/bin:/bin", "HOME": t.TempDir(), "npm_config_update_notifier": "false"}
	for _, dir := range []string{"", "web/", "web/deep/", "lib/"} {
		mark := func(label string) string { return fmt.Sprintf(`echo '%s%s' >> "$RAN"`, dir, label) }
		for name, rest := range map[string]string{
			"a.sh": "", "b.sh": "", "deploy-dev.sh": "", "deploy-prod.sh": "", "bin/tool": "",
			"own.sh": `cd "$(dirname "$0")" && sh a.sh`, "pick.sh": `sh "./deploy-${1:-${STAGE:-dev}}.sh"`, "move.sh": `cd "$ROOT/lib"; E=prod`,
		} {
			p.write(dir+name, "#!/bin/sh\n"+mark(name)+"\n"+rest+"\n")
		}
		for _, name := range []string{"app.js", "pre.js"} {
			p.write(dir+name, fmt.Sprintf("require('fs').appendFileSync(process.env.RAN, '%s%s\\n')", dir, name))
		}
		p.write(dir+"job.py", fmt.Sprintf("import os\nopen(os.environ['RAN'], 'a').write('%sjob.py\\n')", dir))
		p.write(dir+"Makefile", makefileText)
		p.write(dir+".env", "A=1")
		p.write(dir+"which", "prod")
		if dir != "web/deep/" {
			entry := func(name, rest string) string { return fmt.Sprintf("%q: %q", name, mark("package.json: "+name)+rest) }
			p.write(dir+"package.json", fmt.Sprintf(`{"name": "p-%s", %s "scripts": {%s, %s, %s, %s}}`, strings.Trim(dir, "/"), map[string]string{"": `"workspaces": ["web", "l*"],`}[dir],
				entry("build", "; sh a.sh"), entry("predeploy", ""), entry("deploy", "; ./deploy-${STAGE:-dev}.sh"), entry("with", "; sh")))
		}
	}
	if err := os.Symlink("web/deep", filepath.Join(p.dir, "link")); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *project) write(name, text string) {
	p.t.Helper()
	_ = os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o700)
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o700); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) follow(shellName, script string) *Result {
	p.t.Helper()
	pinned, err := Follow(p.t.Context(), Invocation{Shell: shellName, Script: script, Dir: p.dir, Env: shell.NewEnv(p.env)})
	if err != nil {
		p.t.Fatal(err)
	}
	return pinned
}

// withRealPrograms puts them on the project's PATH, or skips the test.
func (p *project) withRealPrograms() *project {
	for _, name := range []string{"bash", "make", "python3", "node", "npm"} {
		file, err := exec.LookPath(name)
		if err != nil {
			p.t.Skip("it needs " + name)
		}
		p.env["PATH"] += ":" + filepath.Dir(file)
	}
	return p
}

// check runs a command, and fails if what was read of it beforehand was untrue. It returns that and what ran.
func (p *project) check(shellName, script string) (pinned *Result, ran []string) {
	p.t.Helper()
	script = "export ROOT=" + p.dir + "; " + script
	pinned, log := p.follow(shellName, script), filepath.Join(p.t.TempDir(), "ran")
	cmd := exec.CommandContext(p.t.Context(), shellName, "-c", script)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.Env = p.dir, &complaints, []string{"RAN=" + log, "K=made-up"}
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	_ = cmd.Run() // some are meant to fail
	data, _ := os.ReadFile(log)
	ran = strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	for _, label := range ran {
		if pinned.Unpinned == "" && !slices.ContainsFunc(pinned.Scripts, func(s Script) bool { return s.Label == label }) {
			p.t.Errorf("%s: %s\nran %s, and earns a grant that rests on: %s", shellName, script, label, named(pinned))
		}
	}
	for _, s := range pinned.Scripts {
		if !s.Maybe && complaints.Len() == 0 && !slices.Contains(ran, s.Label) && strings.Contains(s.Text, "RAN") {
			p.t.Errorf("%s: %s\nis said to run %s, and ran: %v", shellName, script, s.Label, ran)
		}
	}
	return pinned, ran
}

// named lists the scripts, with a ? after each that is not certain.
func named(pinned *Result) string {
	var labels []string
	for _, s := range pinned.Scripts {
		labels = append(labels, s.Label+map[bool]string{true: "?"}[s.Maybe])
	}
	return strings.Join(labels, ", ")
}

// choices is a grammar: each <name> in a choice is replaced by one of that name's own.
var choices = map[string][]string{
	"command": {
		"<step>; <step>", "<step> && <step>", "<step> || <step>", "(<command>); <step>", "{ <command>; }; <step>", "<step>; <step>; <step>", "<state>; <command>", "<state> && <command>",
		"if <test>; then <step>; else <step>; fi; <run>", "<test> && <state>; <run>", "<test> || <state>; <run>", "for E in dev prod; do <step>; done; <run>",
		"for i in 1 2; do <run>; <state>; <test> && break; <state>; done; <run>", "f() { <step>; <test> && return; <state>; }; f; <run>", "<state> | cat; <run>", "true | <state>; <run>",
		"case $E in dev) <step>;; *) <step>;; esac; <run>", "<state> & wait; <run>", "x=$(<step>); <run>", "! <state>; <run>", "trap 'sh b.sh' EXIT; <step>", "<test> && exit; <run>",
		"n=; while [ \"$n\" != xx ]; do n=x$n; <run>; <state>; done", "pushd <dir> >/dev/null; <run>; popd >/dev/null; <run>", "<state> > <file>; <run>",
	},
	"step": {"<run>", "<run>", "<state>", "(<state>; <run>)"},
	"state": {
		"cd <dir>", "cd <dir>", "cd <dir>", "cd -P <dir>", "cd - >/dev/null", "pushd <dir> >/dev/null", "popd >/dev/null", "E=<env>", "export STAGE=<env>", "STAGE=<env>", "unset STAGE", "export OTHER=1",
		"PATH=$PWD/bin:$PATH", ". ./move.sh", "source ./move.sh", "eval cd <dir>", "read E < which", "set -a", "set -- <env>", "command cd <dir>", ": ${E:=prod}",
	},
	"test": {"true", "false", "[ -d web ]", "test -e deep", "grep -q dev which"},
	"dir":  {"web", "lib", "link", "link/..", "..", ".", "$ROOT/web", "$ROOT/lib", "$ROOT/link", `"$ROOT"`, "$ROOT/link/..", "missing", `"$(pwd)"`},
	"file": {"/dev/null", "missing/log"},
	"env":  {"dev", "prod"},
	"run": {
		"<plain>", "<plain>", "<plain>", "<plain>", "<wrapper> <plain>", "<wrapper> <plain>", "<make>", "<make>", "<make>", "<wrapper> <make>", "STAGE=<env> <plain>", "STAGE=<env> <make>", "<shell>", "<shell>", "<slow>",
	},
	"plain": {
		"sh a.sh", "./b.sh", "bash -eu -o pipefail a.sh", "sh $ROOT/link/../a.sh", "./deploy-${E:-dev}.sh", "./pick.sh", "./pick.sh $E", `sh pick.sh "$@"`, "$ROOT/web/own.sh", "sh own.sh", "bin/tool",
		"sh -c 'cd $ROOT/lib; ./$0' b.sh", "sh -- b.sh",
	},
	"shell":   {". ./a.sh", "sh < a.sh", "(cd <dir> && sh) < b.sh", "cat a.sh | (cd . && sh)", "echo a.sh | xargs sh", "PATH=bin:$PATH tool", "tool", "sh -s < a.sh b.sh", "find . -maxdepth 1 -name a.sh -exec sh b.sh {} +"},
	"wrapper": {"env", "env -u STAGE", "env STAGE=<env>", "env -C <dir>", "nice -n 1", "timeout -s INT 20", "command", "env -- nice"},
	"make":    {"make -s <goal>", "make -s <goal> <setting>", "make -s <setting> <goal> <goal>", "make -sC <dir> <goal> <setting>", "make -s -j 2 -f $ROOT/Makefile <goal>"},
	"goal":    {"", "deploy", "stage", "chosen", "hidden", "own", "all", "sub", "sent", "forced", "moved", "ship-<env>"},
	"setting": {"ENV=<env>", "ENV=prod", "STAGE=prod", "OTHER=1", "SENT=dev", "FORCED=prod", "LIST=own", "-e"},
	"slow":    {"node <node> app.js", "node <node> $ROOT/link/../app", "python3 <python> job.py", "python3 <python> -m job", "python3 $ROOT/link/../job.py", "<npm>"},
	"node":    {"", "--env-file-if-exists .env", "-r ./pre.js", "--title pre.js", "--no-warnings", "--redirect-warnings pre.js", "--require=./pre.js", "-C pre.js"},
	"python":  {"", "-B", "-W ignore", "-uBX dev", "--check-hash-based-pycs never"},
	"npm":     {"npm -s run build", "npm -s --cache $HOME/.npm run deploy", "npm -s run deploy --prefix <dir>", "npm -s run with -- b.sh", "npm -s run build -w p-web", "npm -s --pref $ROOT/lib run build"},
}

func generate(random *rand.Rand, text string) string {
	for name, options := range choices {
		if strings.HasPrefix(text, "<"+name+">") {
			return generate(random, options[random.IntN(len(options))]+text[len(name)+2:])
		}
	}
	if text == "" {
		return ""
	}
	return text[:1] + generate(random, text[1:])
}

func TestGeneratedCommandsAgainstWhatReallyRuns(t *testing.T) {
	t.Parallel()
	p, random := newProject(t).withRealPrograms(), rand.New(rand.NewPCG(*seed, 0))
	active, granted := 0, 0
	for i := range *commands {
		if pinned, ran := p.check([]string{"bash", "bash", "sh"}[i%3], generate(random, "<command>")); len(ran) > 0 {
			if active++; pinned.Unpinned == "" {
				granted++
			}
		}
	}
	t.Logf("of %d commands, %d ran a script, and %d of those earn a grant", *commands, active, granted)
	if active < *commands/2 || granted < active/4 {
		t.Error("too few for the test to mean much")
	}
}
