//go:build linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
)

const (
	stripeKey   = "sk_live_0000madeUp1111madeUp"
	githubToken = "ghp_0000madeUp1111madeUp2222madeUp3333"
)

// allowedShell runs a script that starts one exec, and allows that.
func (w *world) allowedShell(script string) *process {
	w.t.Helper()
	p := w.shell(script)
	w.asked().allow()
	return p
}

func TestEverydayWordsLeaveOutputIntact(t *testing.T) {
	w := emptyServer(t)
	for name, word := range map[string]string{"A": "postgres", "B": "app", "C": "true", "D": "1"} {
		w.set(name, word)
	}
	dump := "ALTER TABLE app OWNER TO postgres;\nCOPY app (id, ok) FROM stdin;\n1\ttrue\n21\tfalse\n  File \"app.py\", line 1, in wrapper\n"
	w.write("dump", dump)
	p := w.allowedShell(`$KG exec A,B,C,X=D -- sh -c 'cat dump; { env; echo "$B"; echo "postgres://app:$A@db"; } >&2' > copy`)
	p.exits(0, "A=[A:REDACTED]", "X=[D:REDACTED]", "\n[B:REDACTED]\n", "postgres://app:[A:REDACTED]@db")
	equal(t, w.read("copy"), dump)
	equal(t, strings.Count(p.stderr.String(), "keygrant: "), 1) // that it waits for approve
}

func TestRedirectedOutputIsNeverAlteredInSilence(t *testing.T) {
	need(t, "tar", "gzip")
	w := server(t)
	w.write("conf/app.ini", "key = "+value+"\n")
	w.allowedShell(`$KG exec K -- tar cf - conf > out.tar`).exits(125, "binary", "--no-redact")
	lacks(t, w.read("out.tar"), value)
	w.allowedShell(`$KG exec K -- sh -c 'tar cf - conf >&2' 2> out.tar`).exits(125)
	w.allowedShell(`$KG exec K -- cat conf/app.ini > copy`).exits(0, "masked K", "--no-redact")
	equal(t, w.read("copy"), "key = [K:REDACTED]\n")
	w.allowedShell(`$KG exec K -- cat conf/app.ini | gzip > copy.gz`).exits(0, "masked K")
	w.allowedShell(`$KG exec K -- echo hi > /dev/full`).exits(125, "incomplete", "no space")
}

func TestFieldsAreMaskedThroughRealTools(t *testing.T) {
	need(t, "jq", "python3", "node")
	w := emptyServer(t)
	for name, text := range map[string]string{
		"J": `{"user":"app","pass":"k7;Qz&9w,Lp2x","key":"ab\/Cd9\/ef+G7\/hi2"}`, "P": "deploy:Hunter2Hunter9", "G": "Grüße-9Xk2Lp",
		"U": "postgres://app:Tr0/ub4dor@db/shop", "D": "Server=db;Password=Zq8 x&W4v;Encrypt=true", "L": "aB3dE6gH9j,zY8xW5vU2t",
	} {
		w.set(name, text)
	}
	w.set("N", "machine db\nlogin me\npassword Nr7c!pQ2\n", "--file")
	w.set("PG", "db:5432:shop:app:Pg5s#wD8\n", "--file")
	w.write("show", `set -e
		echo "$J" | jq .; echo "$J" | jq -r .key; echo "$J" | jq -r '.pass | @uri, @sh, @base64, @html'
		echo "${P#*:}"; echo "$U" | cut -d: -f3 | cut -d@ -f1; echo "$D" | tr ';' '\n'; echo "${L#*,}"; cut -d: -f5 "$PG"
		LC_ALL=C bash -xc ': "$G"; printf "%q\n" "$G"'; echo "$G" | jq -aR .; echo "$G" | cat -v
		python3 -c 'import os, json, netrc; e = os.environ; print(json.loads(e["J"]), e["G"].encode(), ascii(e["G"]), netrc.netrc(e["N"]).hosts)'
		node -e 'const e = process.env; console.log(JSON.parse(e.J), e.L.split(","), e.P.split(":"), encodeURIComponent(e.G))'`)
	out := w.allowedShell(`$KG exec --all -- sh show 2>&1`).exits(0, `"user": "app"`, "'deploy'", "Encrypt=true")
	lacks(t, out, "Qz", "Lp2x", "azc7UXom", "Cd9", "Hunter2", "9Xk2", `\303`, "ub4dor", "W4v", "gH9j", "vU2t", "Nr7c", "Pg5s")
}

func TestAServerMasksAllItHasReleasedAndWellKnownKeys(t *testing.T) {
	w := server(t)
	w.set("OTHER", "made-up-0ther-9x")
	w.write("reply.json", `{"secret":"`+stripeKey+`"}`)
	a := w.with("GH=" + githubToken).agent()
	first := a.run(`echo "using $K" > app.log`)
	w.asked().allow()
	first.succeeds()
	second := a.run("cat app.log reply.json; env", "secrets", []string{"OTHER"})
	w.asked().allow()
	second.succeeds("using [K:REDACTED]", `{"secret":"[Stripe key:REDACTED]"}`, "GH=[GitHub token:REDACTED]")
	a.run("true", "cwd", "/"+value).fails("error", "[K:REDACTED]")
	lacks(t, a.wire.String()+w.read(w.home+"/audit.jsonl"), value, stripeKey, githubToken)
}

func TestWrapMasksKeysThatItWasNotGiven(t *testing.T) {
	w := bare(t)
	c := w.wrapRaw()
	c.call("read", `{"text":"a\n`+stripeKey+`","password":"aB3dE6gH9j"}`).gets(`a\n[Stripe key:REDACTED]`)
	has(t, w.read("heard"), stripeKey)
	log := w.read(w.home + "/audit.jsonl")
	has(t, log, "[Stripe key:REDACTED]")
	lacks(t, log, stripeKey, "aB3dE6gH9j")
}

func TestTypedValuesAreNeitherLoggedNorEchoed(t *testing.T) {
	w := desk(t)
	var said strings.Builder
	for _, typed := range []string{stripeKey, value} {
		for _, args := range [][]string{{"exec", "STRIPE_KEY=" + typed, "--", "true"}, {"exec", typed, "--", "true"}, {"revoke", typed}, {"rm", typed}} {
			p := w.start(args...)
			equal(t, p.wait() != 0, true)
			has(t, p.stderr.String(), "looks like a value")
			said.WriteString(p.stderr.String())
		}
	}
	for _, args := range [][]string{{"exec", "PW=hunter2", "--", "true"}, {stripeKey}, {"exec", "K", "--", stripeKey}, {"audit", "--since", stripeKey}} {
		p := w.start(args...)
		equal(t, p.wait() != 0, true)
		said.WriteString(p.stderr.String())
	}
	p := w.start("exec", "K", "--", "echo", value, githubToken)
	d := w.dialog(value)
	said.WriteString(w.start("status").exits(0, "echo [K:REDACTED]") + w.start("status", "--json").exits(0, "echo [K:REDACTED]"))
	d.deny()
	p.exits(77)
	has(t, w.start("audit").exits(0), "echo [K:REDACTED] [GitHub token:REDACTED]")
	for _, typed := range []string{stripeKey, githubToken, value, "hunter2"} {
		lacks(t, said.String(), typed)
		w.nowhereOnDisk(typed)
	}
}

// The keychain is slow to take ten, which BenchmarkLargeFiles measures.
func TestLargeFilesTakeLittleMemory(t *testing.T) {
	if peak := emptyDesk(t).peakWithFiles(3); peak > 48 {
		t.Errorf("three files take %.0f MiB", peak)
	}
}

// peakWithFiles returns the MiB that exec needs to mask n secrets of 64 KiB.
func (w *world) peakWithFiles(n int) float64 {
	random := rand.New(rand.NewPCG(5, 6))
	for i, name := range secretNames(n) {
		var text strings.Builder
		for text.Len() < 65_000 {
			fmt.Fprintf(&text, []string{"k%x%x\n", "key%x = \"%x/ü\"\n"}[i%2], random.Uint32()>>12, random.Uint32()) // thousands of fields
		}
		w.set(name, text.String(), "--file")
	}
	p := w.allowed("exec", "--all", "--", "sh", "-c", `cat "$S0"; echo hi; exec sleep 100`)
	w.until("the output", func() bool { return strings.HasSuffix(p.stdout.String(), "hi\n") })
	return w.peakMiB(p.cmd.Process.Pid)
}

func TestASignalEndsExecThoughItsReaderHasStalled(t *testing.T) {
	w := server(t)
	// The command is blocked in the first case, and has ended in the second.
	for script, status := range map[string]int{"exec yes": 143, "exec head -c 100000 /dev/zero": 125} {
		unread, out, err := os.Pipe()
		must(t, err)
		defer unread.Close()
		defer out.Close()
		w.write("pid", "")
		cmd := w.command(binary, "exec", "K", "--", "sh", "-c", "echo $$ > pid; "+script)
		cmd.Stdout, cmd.Stderr = out, out
		p := w.spawn(cmd)
		w.asked().allow()
		pid := w.pidIn("pid")
		if status == 125 {
			w.untilGone(pid)
		} else {
			w.until("the pipes to fill", func() bool { return strings.Contains(w.read(fmt.Sprintf("/proc/%d/stat", pid)), "(yes) S") })
		}
		p.signal(syscall.SIGTERM)
		p.exits(status)
	}
}

func TestABackgroundProcessRunsOnAfterExec(t *testing.T) {
	w := server(t)
	const script = `(for i in $(seq 800); do [ -e go ] && break; sleep 0.05; done; echo "$K" && echo "$K" >&2 && touch alive) &`
	runsOn := func() {
		w.write("go", "")
		w.until("the background process", func() bool { return w.exists("alive") })
		w.shell("rm go alive").exits(0)
	}
	w.allowedShell(`$KG exec K -- sh -c '`+script+`' > out`).exits(0, "left a process running")
	runsOn()
	equal(t, w.read("out"), "")

	c := w.terminal("exec", "K", "--", "sh", "-c", script).approves()
	c.exits(0)
	runsOn()
	lacks(t, c.screen.String(), value)
}

func TestACommandAtATerminalCanSuspendItself(t *testing.T) {
	need(t, "bash")
	w := server(t)
	c := w.terminalShell("-i").sees("ready>").enters(`$KG exec K -- sh -c 'kill -TSTP 0; echo "back$((1+1))"; kill -TERM $$'`).approves()
	c.sees("Stopped", "ready>").enters(`fg; echo "status $?"`).sees("back2", "status 143")
}
