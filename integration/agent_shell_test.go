//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"keygrant/internal/redact"
)

// shim returns the shell that init gave Claude Code.
func (w *world) shim() string {
	return regexp.MustCompile(`"CLAUDE_CODE_SHELL": "(.*)"`).FindStringSubmatch(w.read(w.root + "/home/.claude/settings.json"))[1]
}

func (w *world) inShim(script string) *process { return w.spawn(w.command(w.shim(), "-c", script)) }

// plainToken has no well-known form, so only its fingerprint can find it.
const plainToken = "Zk3vQ8mWp1xT7bYc5RnL0aHs4Je9"

var wellKnownKey = "ghp_" + strings.Repeat("aB3dE6", 6)

// eachShim runs a test with bash, confined where the machine can do that, and with zsh, unconfined.
func eachShim(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	for name, flag := range map[string]string{"bash": "--confine", "zsh": "--no-confine"} {
		t.Run(name, func(t *testing.T) {
			need(t, name)
			w := bare(t).with("SHELL=" + name)
			w.start("init", "claude", flag, "--yes").exits(0)
			equal(t, filepath.Base(w.shim()), name)
			test(t, w.with("K="+wellKnownKey))
		})
	}
}

func TestTheAgentsShellKeepsStreamsAndStatus(t *testing.T) {
	eachShim(t, func(t *testing.T, w *world) {
		p := w.inShim(`echo out $K; printf "err $K" >&2; echo $K > file; exit 3`)
		lacks(t, p.exits(3, "out [", "err [")+p.stderr.String(), wellKnownKey)
		lacks(t, p.stdout.String(), "err")
		equal(t, w.read("file"), wellKnownKey+"\n")

		w = w.with("S=" + w.shim())
		w.shell(`$S -c 'for i in $(seq 300); do echo o$i; echo e$i >&2; done' >> both 2>&1
			for i in $(seq 300); do echo o$i; echo e$i; done | cmp - both`).exits(0)
		equal(t, w.shell(`echo typed | $S -c 'cat; cd /; pwd >&3' 3>dir; cat dir`).exits(0), "typed\n/\n")
		equal(t, w.shell(`$S -c yes | head -1; echo ${PIPESTATUS[0]}`).exits(0), "y\n141\n")
		w.shell(`$S -c 'echo lost' > /dev/full`).exits(1, "no space left")
		equal(t, w.shell(`SHELL=$S $S -c '$SHELL -c "echo $K" > nested'; cat nested`).exits(0), wellKnownKey+"\n")

		c := w.atTerminal(w.command(w.shim(), "-c", `test -t 0 -a -t 1 -a -t 2 && echo ready && read line && echo "got $line $K."`))
		c.sees("ready").types("hello\r").sees("got hello [", "REDACTED].")
	})
}

func TestTheAgentsShellKeepsSignals(t *testing.T) {
	eachShim(t, func(t *testing.T, w *world) {
		diesOf := func(p *process, sig syscall.Signal) {
			t.Helper()
			p.wait()
			equal(t, p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), sig)
		}
		started := func(script string) *process {
			p := w.inShim(script)
			w.until("the command to start", func() bool { return p.stdout.String() != "" })
			return p
		}
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGKILL} {
			for _, group := range []int{1, -1} {
				p := started("echo $$ > pid; echo ready; exec sleep 60")
				must(t, syscall.Kill(group*p.cmd.Process.Pid, sig))
				diesOf(p, sig)
				w.untilGone(w.pidIn("pid"))
			}
		}
		p := w.inShim("printf last; kill -SEGV $$")
		diesOf(p, syscall.SIGSEGV)
		equal(t, p.stdout.String()+p.stderr.String(), "last")

		p = started("trap 'echo caught; exit 9' TERM; echo ready; while :; do sleep 0.05; done")
		p.signal(syscall.SIGTERM)
		equal(t, p.exits(9), "ready\ncaught\n")
	})
}

func TestABackgroundJobOutlivesTheAgentsShellAndIsMasked(t *testing.T) {
	eachShim(t, func(t *testing.T, w *world) {
		w = w.with("S=" + w.shim())
		w.shell(`$S -c '(until test -e go; do sleep 0.05; done; echo late $K; echo alive >&2) & printf returned' >> out 2>&1`).exits(0)
		equal(t, w.read("out"), "returned")
		w.write("go", "")
		w.until("the job's output", func() bool { return strings.HasSuffix(w.read("out"), "REDACTED]\nalive\n") })

		// This one pauses inside a key for as long as the shell waits for it.
		w.shell(`$S -c '(printf ${K:0:20}; sleep 0.25; echo ${K:20}) &' >> paused`).exits(0)
		w.until("the job's line", func() bool { return strings.HasSuffix(w.read("paused"), "\n") })
		equal(t, w.read("paused"), "[GitHub token:REDACTED]\n")

		// This job is in the middle of its output, and likely of a key, when the shell returns.
		const lines = 400
		w.shell(`$S -c '(for i in $(seq 400); do printf ${K:0:20}; sleep 0.002; printf "${K:20}\n"; done; echo end) &' >> flow`).exits(0)
		w.until("the job's end", func() bool { return strings.HasSuffix(w.read("flow"), "end\n") })
		equal(t, strings.Count(w.read("flow"), "\n"), lines+1)
		lacks(t, w.read("flow"), wellKnownKey)
	})
}

func TestTheAgentsShellMasksStoredValues(t *testing.T) {
	w := emptyDesk(t)
	const stored, other = plainToken, "Hq7TnW2xKd9Lr4VbZs6Ym1Pc"
	w.write(".env", "POSTGRES_URL=postgres://app:"+other+"@localhost/app\nAPP_TOKEN="+stored+"\nPORT=3000\n")
	w.start("import", ".env", "--yes", "--no-bind").exits(0)
	w.start("init", "claude", "--yes").exits(0)
	w.write("app.log", "token="+stored+"\n")
	const marker = "[APP_TOKEN:REDACTED]"
	part := func(name string, test func(*testing.T, *world)) {
		t.Run(name, func(t *testing.T) {
			own := w.with()
			own.t = t
			test(t, own)
		})
	}

	part("a log", func(t *testing.T, w *world) {
		equal(t, w.inShim("cat app.log").exits(0), "token="+marker+"\n")
		equal(t, w.inShim("cat app.log; false").exits(1), "token="+marker+"\n")
	})
	part("the environment", func(t *testing.T, w *world) {
		atlassian, docker := "ATATT3xFfGF0"+strings.Repeat("aB3-dE6_", 21)+"=1A2B3C4D", "dckr_pat_"+strings.Repeat("aB3-dE6_k", 3)
		out := w.with("JIRA_TOKEN="+atlassian, "HUB_TOKEN="+docker, "MY_TOKEN="+stored).inShim("env | grep TOKEN").exits(0, "MY_TOKEN="+marker)
		equal(t, strings.Count(out, "REDACTED]\n"), 3)
		lacks(t, out, "aB3-dE6")
	})
	part("ps", func(t *testing.T, w *world) {
		need(t, "ps")
		server := w.spawn(w.command("sh", "-c", "sleep 60; :", "server", "--token", stored))
		lacks(t, w.inShim("ps axww").exits(0, "server --token "+marker), stored)
		server.kill()
	})
	part("an outer exec", func(_ *testing.T, w *world) {
		p := w.start("exec", "--unconfined", "APP_TOKEN", "--", "sh", "-c",
			`test -n "$APP_TOKEN" && COPY=$APP_TOKEN KEPT=kept `+w.shim()+` -c 'echo "<$APP_TOKEN$COPY$KEYGRANT_GIVEN$KEPT>"'`)
		w.dialog().allow()
		p.exits(0, "<kept>")
	})
	part("a marker", func(t *testing.T, w *world) {
		w.write("sub/config", "token="+stored+"\n")
		for _, script := range []string{
			"echo 'token=" + marker + "' > app.log",
			"cd sub && cat > config <<E\ntoken=" + marker + "\nE",
			"sed -i 's/.*/" + marker + "/' app.log",
			"cd sub; sed -i 's/.*/" + marker + "/' conf*",
			"for f in *.log; do echo '" + marker + `' > "$f"; done`,
			`python3 -c "open('app.log','w').write('` + marker + `')"`,
			"source /dev/null && eval 'cd sub; echo " + marker + " > new; mv new config' && pwd -P >| dir",
		} {
			w.inShim(script).exits(125, "could overwrite the real value")
		}
		equal(t, w.read("app.log")+w.read("sub/config"), strings.Repeat("token="+stored+"\n", 2))
		w.inShim("echo '"+marker+"' > notes; grep -F '"+marker+"' app.log notes 2>/dev/null").exits(0, "notes:")
		w.inShim("echo 'It shows " + marker + "' > notes").exits(0)
	})
	part("a moved variable", func(t *testing.T, w *world) {
		p := w.inShim("echo POSTGRES_URL is not set; seq 50000; exit 1")
		p.exits(1, "does not have POSTGRES_URL,", "run_with_secrets")
		equal(t, strings.Count(p.stderr.String(), "\n"), 1)
		w.in("sub").inShim(`printf '\033[31mAPP_TOKEN'; false`).exits(1, "\nkeygrant: this shell does not have APP_TOKEN")
		for script, status := range map[string]int{"echo POSTGRES_URL": 0, "echo PORT MY_POSTGRES_URL; false": 1} {
			p = w.inShim(script)
			p.exits(status)
			equal(t, p.stderr.String(), "")
		}
	})
	part("damaged fingerprints", func(t *testing.T, w *world) {
		file := filepath.Join(w.home, redact.FingerprintFile)
		must(t, os.WriteFile(file, []byte("damaged"), 0o600))
		w.inShim("touch ran").exits(125, "could not be masked")
		w.absent("ran")
		doctor := w.start("doctor")
		doctor.wait()
		has(t, doctor.stdout.String(), "its shell masks keys (tested)")
		w.inShim("cat app.log").exits(0, marker)

		must(t, os.Remove(file))
		must(t, os.Mkdir(file, 0o700)) // which keygrant cannot replace
		w.start("init", "opencode", "--yes").exits(0, "cannot mask stored values", "failed its test")
		lacks(t, w.read(w.root+"/home/.config/opencode/opencode.json"), `"shell"`)
	})
	part("a home from before fingerprints", func(t *testing.T, w *world) {
		must(t, os.Remove(filepath.Join(w.home, redact.FingerprintFile)))
		w.start("init", "claude", "--yes").exits(0)
		w.inShim("cat app.log").exits(0, marker)
	})
}

func TestAnUnconfinedShellMasksAndCanBeConfinedLater(t *testing.T) {
	w := bare(t)
	w.write(w.root+"/home/.claude/settings.json", "{}\n")
	w.start("init", "claude", "--no-confine", "--yes").exits(0)
	w.start("init", "claude", "--no-confine", "--yes").exits(0, "already set up")
	doctor := w.start("doctor")
	doctor.wait()
	has(t, doctor.stdout.String(), "its shell masks keys (tested)", "its own shell can reach keygrant's home")
	first := w.shim()
	written := w.read(first)
	w.write(first, "#!/bin/sh\nexec bash \"$@\"\n")
	w.start("doctor").exits(1, "its shell is meant to mask keys")
	w.write(first, written)
	w.start("init", "claude", "--yes").exits(0)
	confined := w.shim()
	w.start("init", "opencode", "--no-confine", "--yes").exits(0)
	if confined != first {
		w.inShim("test -e " + w.home + "/setup.json").exits(1)
		w.inShim("echo 'sudo must be owned by uid 0'; false").exits(1, "this shell is confined, and the command seems to need sudo")
	}
	w.start("init", "--undo", "--yes").exits(0)
	w.absent(first)
	w.absent(confined)
	equal(t, w.read(w.root+"/home/.claude/settings.json"), "{}\n")
}

func TestTheShellOfAnAgentThatIsConfinedWholeIsMaskedOutside(t *testing.T) {
	w := emptyDesk(t)
	w.set("APP_TOKEN", plainToken)
	w.start("init", "claude", "--yes").exits(0)
	if strings.Contains(w.shim(), "unconfined") {
		t.Skip("this system cannot confine")
	}
	w.write("app.log", plainToken+"\n")
	const marker = "[APP_TOKEN:REDACTED]\n"
	confined := func(script string) *process { return w.with("S="+w.shim()).start("confine", "--", "sh", "-c", script) }

	p := confined(`$S -c 'cat app.log; cat app.log >&2; exit 3'`)
	equal(t, p.exits(3), marker)
	has(t, p.stderr.String(), marker)
	confined(`$S -c 'echo [APP_TOKEN:REDACTED] > app.log'`).exits(125, "could overwrite")
	confined(`$S -c '(until test -e go; do sleep 0.05; done; cat app.log) & printf returned' >> out 2>&1
		cat out; touch go; until grep -q ] out; do sleep 0.05; done`).exits(0, "returned")
	equal(t, w.read("out"), "returned"+marker)
}
