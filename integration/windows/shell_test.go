//go:build linux && interop

package windows

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// awkward has all that cmd would act on, an accent, and the start of a path.
const awkward = `/Tr0ub&dor^%OS%é"9x`

// report prints and saves its secret and its arguments. It prints the secret in an ANSI code page too.
const report = `const fs = require('fs'), all = [process.env.K, ...process.argv.slice(2)]
fs.writeFileSync('ran', JSON.stringify(all))
fs.writeSync(1, 'utf8 ' + all[0] + ' ansi ')
fs.writeSync(1, Buffer.from(all[0] + ' end', 'latin1'))
`

// installBash puts MSYS2's bash, which Git Bash is a build of, where Git's installer would.
// Under Wine it cannot start a program from a process that it has forked, so the commands here use exec.
func (w *world) installBash() {
	w.t.Helper()
	tools := filepath.Dir(filepath.Dir(need(w.t, "wine")))
	must(w.t, os.MkdirAll(w.path(`C:\Program Files\Git\tmp`), 0o700))
	w.host("cp", "-as", tools+"/msys/Library/usr", w.path(`C:\Program Files\Git\usr`))
}

// received checks what report was given.
func (w *world) received(want ...string) {
	w.t.Helper()
	var got []string
	must(w.t, json.Unmarshal([]byte(w.read("ran")), &got))
	must(w.t, os.Remove(w.path("ran")))
	equal(w.t, len(got), len(want))
	for i := range want {
		equal(w.t, got[i], want[i])
	}
}

func TestAnAgentRunsNpmInGitBash(t *testing.T) {
	w := emptyDesk(t)
	w.installBash()
	w.set("K", awkward)
	w.write("package.json", `{"scripts": {"start": "node app.js"}}`)
	w.write(".npmrc", "update-notifier=false")
	w.write("app.js", report)
	a := w.agent()
	tools, err := a.session.ListTools(t.Context(), nil)
	must(t, err)
	described, err := json.Marshal(tools)
	must(t, err)
	has(t, string(described), "Run a command in Git Bash")

	a.run("echo %K%").fails("error", `write "$K"`)

	call := a.run("exec npm.cmd start")
	w.allow()
	lacks(t, call.succeeds("utf8 [K:REDACTED] ansi [K:REDACTED] end"), "Tr0ub", "dor")
	w.received(awkward)
	a.run("exec npm.cmd start").succeeds("[K:REDACTED]")
	w.received(awkward)

	w.write("app.js", report+"// edited")
	call = a.run("exec npm.cmd start")
	w.deny()
	call.fails("denied")
	equal(t, w.exists("ran"), false)

	call = a.run("A='é \\\\\"*'\nexec node app.js \"$K\" \"$A\"")
	w.allow()
	call.succeeds()
	w.received(awkward, awkward, `é \\"*`)

	call = a.run(`exec npm.cmd start -- "$K"`)
	w.allow()
	call.fails("error", "K would be parsed by cmd")
	equal(t, w.exists("ran"), false)
}

func TestExecGivesABatchFileItsArgumentsWhole(t *testing.T) {
	w := emptyDesk(t)
	w.set("K", awkward)
	w.write("app.js", report+"process.exit(7)")
	w.write(`C:\bin\srv.cmd`, "@node app.js %*\r\n")
	w.write("srv.js", "")
	w.write("srv.cmd", "@exit 9\r\n")
	w.start("exec", "K", "--", "srv", "a\nb").exits(126, "line break")

	args := []string{"https://x/?a=1&b=2", "c^d", "%OS%", `{"a": "b&c"}`, "é"}
	p := w.start(append([]string{"exec", "K", "--", "srv"}, args...)...)
	w.allow()
	p.exits(7, "utf8 [K:REDACTED] ansi [K:REDACTED] end")
	w.received(append([]string{awkward}, args...)...)
}
