//go:build linux

package integration

import (
	"strings"
	"testing"
)

const servedLine = "A_KEY=served-7xQ2mVb9\n"

// servedProject has an imported .env that git ignores, and the shared secret K.
func servedProject(t *testing.T) *world {
	need(t, "git", "bash")
	w := server(t)
	if w.level() == "" {
		missing(t, "a kernel with user namespaces")
	}
	w.write(".gitignore", ".env*\n")
	w.write(".env", servedLine)
	w.shell("git init -q").exits(0)
	w.answering("import", "--yes").exits(0)
	w.env = append(w.env, "KG="+binary)
	return w
}

func TestAServedFileIsOnNoDiskAndInNoCommit(t *testing.T) {
	w := servedProject(t)
	const script = "grep -c A_KEY=served .env; " + commit + "; echo $$ > pid; until [ -e done ]; do sleep 0.02; done; git log -p"
	c := w.terminal("exec", "--no-redact", "--", "sh", "-c", script).approves()
	w.pidIn("pid")
	w.nowhereOnDisk("served-7x")
	w.write("done", "")
	c.sees("1")
	lacks(t, c.exits(0), "served-7x")

	// A command that has a terminal of its own is started by another route.
	w.terminal("exec", "--", "cat", ".env").approves().sees("A_KEY=[A_KEY:REDACTED]").exits(0)
}

func TestKeygrantInsideAServedCommandIsNotConfused(t *testing.T) {
	w := servedProject(t)
	before := w.read(".env")
	inner := func(script string) *process { return w.allowed("exec", "--", "sh", "-c", script) }
	inner(`$KG exec -- cat .env`).exits(0, "A_KEY=[A_KEY:REDACTED]")

	// One that is approved by itself has a namespace of its own, and is served again.
	p := inner(`$KG exec --all -- sh -c 'env; cat .env'`)
	w.approveNested("A_KEY", "K")
	p.exits(0, "[K:REDACTED]", "A_KEY=[A_KEY:REDACTED]")

	// So is one that needs the same secret in a file that the outer one was not served.
	w.write("web/.env", before)
	p = inner(`cd "$(ls -d w*)"; $KG exec -- cat .env`)
	w.approveNested("A_KEY")
	p.exits(0, "A_KEY=[A_KEY:REDACTED]")

	for _, command := range []string{"import --yes", "import --undo", "doctor"} {
		p = inner("$KG " + command)
		p.wait()
		has(t, p.stderr.String()+p.stdout.String(), "confined")
	}
	equal(t, w.read(".env"), before)
}

func TestAnAgentsCommandIsServedAndHearsOfAnEdit(t *testing.T) {
	w := servedProject(t)
	a := w.agent()
	run := func(command string) *pending {
		call := a.call("run_with_secrets", arguments{"command": command, "env": "development"})
		w.asked().allow()
		return call
	}
	run("$KG exec -- cat .env").succeeds("A_KEY=[A_KEY:REDACTED]")
	run("$KG exec --env test -- printenv A_KEY").fails("exit status 125", "this shell is confined")
	run("echo A=1 >> .env").fails("exit status 1", "make that change without keygrant")

	call := run("echo $$ > pid; sleep 600")
	w.pidIn("pid")
	w.write(".env", w.read(".env")+"PORT=1\n")
	call.succeeds(".env was edited", "restart the command")
	a.call("stop_job", call.job()).wait()
}

func TestAPersonHearsOfAChangeToAServedFile(t *testing.T) {
	w := servedProject(t)
	p := w.allowed("exec", "--", "sh", "-c", "echo $$ > pid; until [ -e done ]; do sleep 0.02; done")
	w.pidIn("pid")
	w.shell("sed -i '$a PORT=1' .env").exits(0)
	w.until("the warning", func() bool { return strings.Contains(p.stderr.String(), ".env was replaced or removed") })
	w.write("done", "")
	p.exits(0)

	// This is how Laravel writes its key. PHP warns on standard output, and carries on.
	need(t, "php")
	const write = `file_put_contents(".env", "APP_KEY=x");`
	w.allowed("exec", "--", "php", "-n", "-r", write).exits(0, "make that change without keygrant")
}

func TestDirenvStillAllowsAServedFile(t *testing.T) {
	need(t, "direnv")
	w := servedProject(t)
	w.write(".envrc", "export B_KEY='direnv-7xQ2mVb9'\n")
	w.shell("direnv allow").exits(0)
	w.answering("import", "--yes").exits(0)
	lacks(t, w.read(".envrc"), "direnv-7x")
	load := []string{"exec", "--", "env", "-u", "B_KEY", "direnv", "exec", ".", "printenv", "B_KEY"}
	w.allowed(load...).exits(0, "[B_KEY:REDACTED]")

	// Allowing the file with its references, for the person's own shell, takes nothing away.
	w.shell("direnv allow").exits(0)
	w.allowed(load...).exits(0, "[B_KEY:REDACTED]")
}

func BenchmarkGrantedCallWithAServedFile(b *testing.B) {
	w := emptyDesk(b)
	w.write(".gitignore", ".env\n")
	w.write(".env", "S0="+madeUpValue(0)+"\n")
	w.shell("git init -q").exits(0)
	w.start("import", "--yes", "--no-bind", "--secret", "S0").exits(0)
	l := w.line(binary, "mcp")
	request := callLine(1, "run_with_secrets", `{"command":"true","env":"development"}`)
	l.say(request)
	w.dialog().allow()
	l.hear("exit status 0")
	report(b, map[string]float64{"ms": ms(sideBySide(301, l.roundTrip(request, "exit status 0"))[0])})
}
