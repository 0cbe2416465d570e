//go:build unix

package pin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestTheScriptThatReallyRunsIsPinned(t *testing.T) {
	t.Parallel()
	p := newProject(t).withRealPrograms()
	p.write("stack.sh", "#!/usr/bin/env bash\nset -euo pipefail\npushd web; sh a.sh; popd\nsh b.sh")
	p.write("lib/here.sh", `DIR="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)"; sh "$DIR/web/a.sh"`)
	p.write("unmarked", "sh a.sh")
	p.write("release.sh", `#!/bin/bash
set -Eeuo pipefail
IFS=$'\n\t'
readonly HERE="$(cd -- "$(dirname -- "$0")" && pwd)"
log() { printf '%s\n' "$*" >&2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT INT TERM
while [[ $# -gt 0 ]]; do
  case $1 in
    -v) verbose=1; shift;;
    --tag) tag=$2; shift 2;;
    *) log "unknown option $1"; exit 2;;
  esac
done
: "${K:?is needed}"
for try in 1 2 3; do sh "$HERE/a.sh" "${tag:-}" && break; sleep $((try * 2)); done`)
	for command, want := range map[string]string{
		"./release.sh -v --tag 1":                   "release.sh, a.sh?",
		"sh -c 'echo ${00}'":                        "",
		"(cd web && npm run build) && npm run with": "web/package.json: build, web/a.sh, package.json: with",
		"./stack.sh":                                "stack.sh, web/a.sh, b.sh?, web/b.sh?",
		"make deploy ENV=prod":                      "Makefile, deploy-prod.sh",
		"STAGE=prod make stage":                     "Makefile, deploy-prod.sh",
		"sh link/../a.sh":                           "web/a.sh",
		"node --env-file-if-exists .env app.js":     "app.js",
		"npm --cache .npm run build":                "package.json: build, a.sh",

		"make ship-prod TOKEN=$K":                      "Makefile, deploy-prod.sh?",
		"node link/../app.js":                          "app.js?, web/app.js?",
		"python3 link/../job.py":                       "job.py?, web/job.py?",
		"cd link/.. && sh a.sh":                        "a.sh?, web/a.sh?",
		"cd -P link/.. && sh a.sh":                     "a.sh?, web/a.sh?",
		"node --title pre.js app.js":                   "pre.js?, app.js?",
		"python3 --check-hash-based-pycs never job.py": "job.py",
		"python3 -u job.py which.txt -o .env":          "job.py?",
		"env -S 'sh a.sh'":                             "a.sh",
		"timeout --foreground 9 ./a.sh":                "a.sh",
		"PATH=link/../bin:$PATH tool":                  "web/bin/tool",
		"env -C web true; sh a.sh":                     "a.sh",
		"[ -d web ] && cd web; sh a.sh":                "a.sh?, web/a.sh?",
		"cd web || exit 1; sh a.sh":                    "web/a.sh",
		"(cd web && sh) < a.sh":                        "a.sh",
		"source lib/here.sh":                           "lib/here.sh, web/a.sh",
		". ./move.sh; ./deploy-$E.sh":                  "move.sh, lib/deploy-prod.sh",
		"npm run with -- b.sh":                         "package.json: with, b.sh",
		"npm run with -w p-lib -- b.sh":                "lib/package.json: with, lib/b.sh",
		"NODE_OPTIONS='-r ./pre.js' node app":          "pre.js?, app.js",
		"python3 -m cProfile job.py":                   "job.py?",
		"python3 -Bm job -c x":                         "job.py?",
		`python3 -c "print(len('$K'))"`:                "",
		"chrt -o 0 sh a.sh":                            "a.sh?",
		"chrt -o 0 web/a.sh":                           "web/a.sh?",
		"chrt -o 0 $PWD/b.sh":                          "b.sh?",
		"chrt -o 0 ./unmarked":                         "unmarked?, a.sh?",
		"setpriv sh -c 'cd web && sh a.sh'":            "web/a.sh?",
	} {
		if pinned, _ := p.check("bash", command); named(pinned) != want || pinned.Unpinned != "" {
			t.Errorf("%s: got %q, no grant as %q; want %q", command, named(pinned), pinned.Unpinned, want)
		}
	}
}

func TestWhatCannotBeListedIsNotNamedAndEarnsNoGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("options.env", "NODE_OPTIONS=-r ./pre.js")
	for _, command := range []string{
		"cat a.sh | (cd . && sh)", "cat a.sh | { true; env sh; }", "f() { sh; }; cat a.sh | f", "cat a.sh | sh -c sh", "sh <(cat a.sh)", "sh /dev/fd/3 3< a.sh", "cat app.js | node",
		"cat a.sh > >(sh)", "sh <&3", "ls | xargs sh", "ls | xargs -I a.sh sh a.sh", `find . -execdir sh a.sh \;`, "node $(cat which) app.js",
		"sh -c './$1' - b.sh", "npm --pref web run build", "npm run build --prefix link/..",
		"npm run env -- sh a.sh", "mkdir -p new && cd new && sh ../a.sh",
		"PATH=$(cat which) tool", "read PATH < which; tool", "curl -o new x && ./new", "deno task x",
		"node --env-file options.env -e 1", `sh -c "$(cat a.sh)"`, `node -p "$(cat app.js)"`, `python3 -c "${K:+$(cat job.py)}"`, "python3 <<E\n$(cat job.py)\nE",
		"find . $(cat which)", strings.Repeat("nice ", 20_000) + "ls",
	} {
		if pinned := p.follow("bash", command); named(pinned) != "" || pinned.Unpinned == "" {
			t.Errorf("%.60s: got %q, no grant as %q", command, named(pinned), pinned.Unpinned)
		}
	}
	for command, want := range map[string]string{
		"./deploy-${STAGE:-dev}.sh":          "deploy-dev.sh?",
		`cd "$(cat which)" && npm run build`: "package.json: build?, a.sh?",
		"pushd +1 && sh a.sh":                "a.sh?",
	} {
		if pinned := p.follow("bash", command); named(pinned) != want || pinned.Unpinned == "" {
			t.Errorf("%s: got %q, no grant as %q", command, named(pinned), pinned.Unpinned)
		}
	}
}

func TestAMakefileThatIsNotUnderstoodEarnsNoGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("prog.c", "")
	for _, text := range []string{
		"all: $(subst x,a,lxst)", "include $(wildcard *.mk)\nall:", "$(eval all: ; sh a.sh)\nall:", "all:\n\tsh $(shell cat which).sh", "all:\n\techo $(shell cat which)",
		"ifeq ($(shell cat which),a)\nS = a.sh\nelse\nS = b.sh\nendif\nall:\n\tsh $(S)", "VPATH = web\nall: x", ".SECONDEXPANSION:\nall: $$(X)", "all: prog", "vpath %.c web\nall:",
		"MAKEFLAGS += -e\nall:", "-include new.mk\nall:\nnew.mk:\n\ttouch $@", "A = $(A)\nall:\n\t$(A)", "all:\n\t$(MAKE)", "all: %: %.x", "export S = a\nunexport S\nall:\n\tsh $$S.sh", "SHELL = $(shell cat which)\nall:\n\ttrue",
		strings.Repeat("#\n", maxScript),
	} {
		p.write("Makefile", text)
		if pinned := p.follow("bash", "make"); !strings.HasPrefix(named(pinned), "Makefile") || pinned.Unpinned == "" {
			t.Errorf("%.60q: got %q, no grant as %q", text, named(pinned), pinned.Unpinned)
		}
	}
}

func TestOtherCodeThatAShellOrNpmIsToldToLoadEarnsNoGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("lib/.npmrc", "script-shell=./b.sh")
	p.write("big.sh", strings.Repeat("#\n", maxScript))
	for _, command := range []string{"BASH_ENV=b.sh bash a.sh", "bash -lc ./a.sh", "bash --rcfile b.sh a.sh", "make -e deploy", "make --eval=x deploy",
		"make chosen ENV=prod", "ENV=prod make deploy", "make own", "make forced FORCED=prod", "make sub ENV=prod",
		"cd lib && npm run build", "npm_config_script_shell=./b.sh npm run build", "sh -c 'cd web &> /dev/null; sh a.sh'", "sh big.sh"} {
		if p.follow("bash", command).Unpinned == "" {
			t.Errorf("%s earns a grant", command)
		}
	}
}

func TestThePinFollowsProgramsAndNotData(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("late/tool", "\x00")
	p.write("cmd/main.go", "package main")
	const command = `PATH=early:late:$PATH tool data; go run ./cmd data; cd web && ./a.sh`
	pin := p.follow("bash", command).Pin()
	if p.write("data", "2"); p.follow("bash", command).Pin() != pin {
		t.Error("a data file changed the pin")
	}
	for _, name := range []string{"late/tool", "early/tool", "web/a.sh", "cmd/main.go", "cmd/more.go"} {
		p.write(name, "\x00\x00")
		before := pin
		if pin = p.follow("bash", command).Pin(); pin == before {
			t.Errorf("writing %s did not change the pin", name)
		}
	}
}

func TestAMakefileIsNamedAsItIsSpelled(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Makefile", "makefile", "GNUmakefile"} {
		p := &project{t: t, dir: t.TempDir()}
		if p.write(name, ""); defaultMakefile(p.dir) != name {
			t.Errorf("%s is called %s", name, defaultMakefile(p.dir))
		}
	}
}

func TestReadingIsBoundedAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var dependencies strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&dependencies, `"d%d": "1",`, i)
	}
	p.write("package.json", `{"scripts": {"x": "true"}, "dependencies": {`+dependencies.String()+`"last": "1"}}`)
	p.write("long.sh", strings.Repeat("npm run x\n", 20_000))
	if pinned := p.follow("bash", "sh long.sh"); pinned.Unpinned == "" || len(pinned.Calls) > 10_000 {
		t.Errorf("%d calls were followed, no grant as %q", len(pinned.Calls), pinned.Unpinned)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Follow(ctx, Invocation{Shell: "bash", Script: "sh long.sh", Dir: p.dir}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFiltersProgramIsPinnedAndNotItsData(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("prog", "1")
	p.write("data", "1")
	for command, want := range map[string]string{
		"awk -F, -f prog data": "prog", "awk -fprog data": "prog", "sed -nf prog data": "prog", "sed --file=prog data": "prog",
		"jq -rf prog data": "prog", "jq --from-file prog data": "prog", "awk -Ff 1 data": "", "jq -r .f data": "",
	} {
		if pinned := p.follow("bash", command); named(pinned) != want || pinned.Unpinned != "" {
			t.Errorf("%s: got %q, no grant as %q", command, named(pinned), pinned.Unpinned)
		}
	}
	if p.follow("bash", "cat prog | awk -f - data").Unpinned == "" {
		t.Error("a piped program earns a grant")
	}
}

func TestACommandInASettingIsPinnedOrEarnsNoGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, command := range []string{
		"git -c alias.z='!sh a.sh' z", "git -C web -c alias.z='!sh' z a.sh", "git -c core.sshCommand=./a.sh fetch", "git -c core.hooksPath=bin commit", `git -c "$(cat which)" z`,
		"git --config-env=alias.z=Z z", "git clone --config core.fsmonitor=./a.sh x", "git config --local alias.z '!sh a.sh' && git z", "GIT_SSH_COMMAND='sh a.sh' git push",
		"env GIT_CONFIG_COUNT=1 git z", "git rebase -x ./a.sh main", "git fetch --upload-pack=./a.sh x", "git bisect run ./a.sh", "git submodule foreach sh a.sh",
	} {
		if p.follow("bash", command).Unpinned == "" {
			t.Errorf("%s earns a grant", command)
		}
	}
	p.env["GIT_ASKPASS"] = "./a.sh"
	for command, want := range map[string]string{
		"su -c 'if true; then web/a.sh; fi'": "web/a.sh?", "su -c '(web/a.sh)'": "web/a.sh?", "su -c '. a.sh'": "a.sh?", "su -c 'true;sh a.sh'": "a.sh?",
		"tar cf x --checkpoint-action=exec=web/a.sh": "web/a.sh?", "sha256sum web/a.sh": "", "sort web/package.json": "", "gh pr create -t 'Fix make deploy'": "",
		"ssh -o ProxyCommand='sh a.sh' x": "a.sh?", "tar xf x --to-command=./a.sh": "a.sh?",
		"script -qec 'cd web && sh a.sh' /dev/null": "web/a.sh?", "su -c 'A=1 web/a.sh'": "web/a.sh?", "nodejs app.js": "app.js", "parallel ::: web/a.sh ./b.sh": "web/a.sh?, b.sh?",
		"psql -c 'select 1/2' -o web/absent": "",
		"git add ./a.sh":                     "", "git switch -c new": "", "git clean -x": "", "git config user.name me": "", `git -c http.extraHeader="A: $K" -c credential.helper= push`: "",
		`git -c credential.helper='!f() { echo "password=$K"; }; f' push`: "", `GIT_SSH_COMMAND="ssh -i $K" git push`: "",
	} {
		if pinned := p.follow("bash", command); named(pinned) != want || pinned.Unpinned != "" {
			t.Errorf("%s: got %q, no grant as %q", command, named(pinned), pinned.Unpinned)
		}
	}
}
