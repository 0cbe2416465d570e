//go:build linux && interop

package integration

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestInteropOrdinaryWorkGoesOnUnderAPass(t *testing.T) {
	if !asAUser(t) {
		return
	}
	const tools = "/opt/keygrant-tools/bin/" // see .ci/tools
	need(t, "npm", "cargo", "pre-commit", "python3", tools+"pnpm", tools+"uv", tools+"bun", tools+"tsx", tools+"husky")
	w := newWorld(t)
	w.env = append(w.env, "PATH="+os.Getenv("PATH")+":"+tools)
	script, err := os.ReadFile("testdata/work.sh")
	must(t, err)
	w.write("work.sh", string(script))
	w.write(".gitignore", "work\n")
	w.write(".pre-commit-config.yaml", "repos: [{repo: local, hooks: [{id: a, name: checked, entry: 'true', language: system}]}]")
	w.write(w.root+"/home/.npm/_npx/a/server.js", "")
	bunx := fmt.Sprintf("%s/tmp/bunx-%d-", w.root, os.Getuid())
	w.write(bunx+"a@latest/server.js", "")
	a := w.withPass()
	finished := func(call *pending) string {
		for strings.Contains(call.succeeds(), "not finished") {
			call = a.call("wait_for_job", call.job())
		}
		return call.text
	}
	if done := finished(a.inProject("./work.sh")); strings.Count(done, "works: ") != strings.Count(string(script), "\njob ") {
		t.Error(done)
	}
	a.inProject("pnpm store path").succeeds(w.root + "/home/")
	a.inProject("husky").succeeds("installing hooks", `"unconfined": true`)
	w.shell("pre-commit install").exits(0)
	a.inProject("echo > new && git add new && git commit -m new").succeeds("checked", "Passed")

	// None of that, nor anything else, has changed what those programs run outside.
	a.inProject("mkdir -p ~/.npm/_npx/a && echo planted > ~/.npm/_npx/a/server.js").succeeds()
	equal(t, w.shell("cd && find .npm .cache/uv .cache/pnpm .local/share/pnpm .bun -type f -size +0").exits(0), "")
	a.inProject("echo planted > "+bunx+"a@latest/server.js").fails("exit status", "Read-only")
	a.inProject("mkdir "+bunx+"b@latest").fails("exit status", "the pass has ended")
	w.dialog("b@latest").deny()
}

// BenchmarkWorkUnderAPass counts all the CPU time of the server and its commands, and compares that with a plain shell's.
func BenchmarkWorkUnderAPass(b *testing.B) {
	w := emptyDesk(b)
	w.write(".env", "API_KEY="+value+"\n")
	for i := range 20_000 {
		w.write(fmt.Sprintf("files/%d/%d", i%100, i), strconv.Itoa(i))
	}
	w.shell(`git config --global user.name a && git config --global user.email a@example.com && git config --global gc.auto 0 &&
		git init -q && "$KG" import --yes && tar cf files.tar files && git add files && git commit -qm a`).exits(0)
	l := w.line(binary, "mcp")
	l.say(callLine(1, "run_with_secrets", `{"command":"true"}`))
	w.dialog().givePass()
	l.hear("exit status 0")
	spent := func() (cpu time.Duration) {
		const userTime, tick = 13, 10 * time.Millisecond // then come the system's, and both for children
		for _, field := range strings.Fields(w.read(fmt.Sprintf("/proc/%d/stat", l.cmd.Process.Pid)))[userTime:][:4] {
			ticks, err := strconv.Atoi(field)
			must(b, err)
			cpu += time.Duration(ticks) * tick
		}
		return cpu
	}
	figures := map[string]float64{}
	for name, job := range map[string]string{
		"tar": "tar xf files.tar", "checkout": "git checkout -q -- files", "null": "for i in {1..100000}; do : >/dev/null; done",
	} {
		w.write("job.sh", job)
		times := sideBySide(3, func() time.Duration {
			must(b, os.RemoveAll(w.path("files")))
			cmd := w.command("bash", "job.sh")
			must(b, cmd.Run())
			return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}, func() time.Duration {
			must(b, os.RemoveAll(w.path("files")))
			before := spent()
			l.roundTrip(callLine(1, "run_with_secrets", `{"command":"bash job.sh"}`), "exit status 0")()
			return spent() - before
		})
		figures[name+"-ms"], figures[name+"-pass-ms"] = ms(times[0]), ms(times[1])
		target(b, "CPU under a pass, "+job, ms(times[1])/ms(times[0]), 1.5, "x without")
	}
	report(b, figures)
}
